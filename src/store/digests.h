/*
 * Digests make a long span quick to show (digest/digester.h). Each stands for a run of pieces, is
 * named like a piece, and lies in a directory of its own as two files: an outline, which is a
 * profile, and an activity. They hold nothing that the pieces lack, so any may be missing.
 */
#pragma once

#include "store/store.h"

/* Leaves `store->digests` NULL if there is no such directory, unless it is to be made. */
int digests_open(struct store *store, bool make, struct error *err);

/* Sorted, and empty if the store keeps none. With sizes, one that is half made is `damaged`. */
int digests_list(const struct store *store, bool with_sizes, piece_list *ret, struct error *err);

/* Sets `digest->bytes`. */
int digests_put(const struct store *store, struct piece *digest, const struct profile *outline,
		const byte_list *activity, struct error *err);
int digests_read_activity(const struct store *store, const struct piece *digest, byte_list *ret,
			  struct error *err);
/* Also for a reader that finds one damaged: it will be made again. */
void digests_remove(const struct store *store, const struct piece *digest);
