/* The store's directory: whether to trust it, its version, its lock and its files. */
#pragma once

#include "store/store.h"

/* As store_open(), but makes the store if need be. The lock lasts until `*lock_fd` is closed. */
int directory_claim(const char *path, struct store **ret, int *lock_fd, struct error *err);

/* Every piece, sorted. Files of other names are none of our business. */
int directory_list(const struct store *store, bool with_sizes, piece_list *ret, struct error *err);

/* Returns once the file and its name would survive a power cut, and sets `piece->bytes`. */
int directory_put(const struct store *store, struct piece *piece, const struct profile *profile,
		  struct error *err);
/* The same for any other file of the thread that tidies. */
int directory_put_bytes(const struct store *store, const char *name, const byte_list *bytes,
			struct error *err);
/* What it takes on the disk; 0 if it is missing. */
uint64_t directory_file_bytes(const struct store *store, const char *name);
int directory_remove(const struct store *store, const struct piece *piece, struct error *err);
/* Renames the piece, so that nothing reads it again. */
int directory_mark_damaged(const struct store *store, const struct piece *piece, struct error *err);
