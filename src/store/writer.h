/*
 * The daemon's side of the store. Nothing here reads a clock. One thread may add windows while
 * another tidies.
 *
 * A crash at any moment loses and doubles nothing: a file is on the disk before it gets its name,
 * it has its name before the pieces that it replaces are removed, and readers ignore a piece whose
 * windows are also in a coarser one.
 */
#pragma once

#include "store/store.h"

struct store_limits {
	uint64_t retain_ns;
	uint64_t max_bytes;
	size_t merge_bytes; /* a sum that outgrows this much memory goes on in another piece */
	bool makes_digests; /* those that it has are dropped with their pieces either way */
};

#define DEFAULT_MERGE_BYTES (6 << 20)

struct history_writer;

/* Creates the store if the directory is missing or empty, and locks it. */
int history_writer_open(const char *path, struct store_limits limits, struct history_writer **ret,
			struct error *err);
void history_writer_free(struct history_writer *writer);
DEFINE_AUTO_FREE(history_writer)

const struct store *history_writer_store(const struct history_writer *writer);

/* On success the window is on the disk; on failure nothing has changed. */
int history_writer_add(struct history_writer *writer, const struct profile *window,
		       struct piece *ret, struct error *err);
/* For the thread that adds. Zeroed in an empty store. */
struct piece history_writer_newest(const struct history_writer *writer);

/*
 * Windows from this number on are still needed one by one, and are not merged into minutes. The
 * limits and the tier of ten minutes still apply, so a hold cannot make the store grow for ever.
 */
void history_writer_hold(struct history_writer *writer, uint64_t first);

/* The clock has jumped by this much since the last window. That makes no history older. */
void history_writer_clock_stepped(struct history_writer *writer, int64_t step_ns);

/*
 * Drops what is beyond the limits, and merges what is due at `now_ns`. Damaged files are set aside
 * with a note. After a failure it does what else it can, and a later call tries again.
 */
int history_writer_tidy(struct history_writer *writer, uint64_t now_ns, struct error *err);
/* Makes this and any later history_writer_tidy() return soon. */
void history_writer_stop_tidying(struct history_writer *writer);
bool history_writer_is_stopping(const struct history_writer *writer);

/* These three are for the thread that tidies. */
bool history_writer_makes_digests(const struct history_writer *writer);
int history_writer_add_digest(struct history_writer *writer, struct piece *digest,
			      const struct profile *outline, const byte_list *activity,
			      struct error *err);
/* Renames a piece that `err` says is damaged, with a note. */
int history_writer_set_aside(struct history_writer *writer, const struct piece *piece,
			     struct error *err);

uint64_t history_writer_bytes(const struct history_writer *writer);
bool history_writer_too_big(const struct history_writer *writer);
