/*
 * The history on disk: a directory of profiles (store/piece.h). This is the readers' side, which
 * takes no lock and may be used from any number of threads and processes while a daemon writes.
 */
#pragma once

#include "base/error.h"
#include "profile/merge.h"
#include "store/piece.h"

struct store {
	char *path;
	int fd;
	struct store *digests; /* their directory, or NULL; only the daemon opens it */
};

typedef VECTOR(uint8_t) byte_list;
typedef VECTOR(struct span) span_list;

/* By their starts. */
int compare_spans(const void *a, const void *b);

/* For its writer: lets the group read all that it has and will have. */
int store_share(const struct store *store, gid_t group, struct error *err);

/* Refuses a directory that is no store, or that another user owns or can write. */
int store_open(const char *path, struct store **ret, struct error *err);
void store_free(struct store *store);
DEFINE_AUTO_FREE(store)

/*
 * The finest pieces that reach into the span, each window in one of them, in the order of their
 * numbers: that of time, unless the clock was set back. It opens no file.
 */
int store_list(const struct store *store, struct span span, piece_list *ret, struct error *err);

/* As store_list(), but digests of up to that length stand for their pieces. */
int store_list_digested(const struct store *store, struct span span, uint64_t longest_ns,
			piece_list *ret, struct error *err);

/*
 * A digest gives its outline. Fails with ENOENT if the piece has been merged or dropped since it
 * was listed, with EBADMSG if it is damaged, and with ENOTSUP if a newer bpfprof wrote it in a
 * format that we cannot read.
 */
int store_read(const struct store *store, const struct piece *piece, struct profile **ret,
	       struct error *err);

/* What a loaded profile really stands for. */
struct coverage {
	struct span span;
	span_list gaps;	       /* the parts of `span` that have no history */
	uint64_t repeated_ns;  /* how much was lived twice, because the clock was set back */
	piece_list unreadable; /* left out, as damaged */
	size_t digests;	       /* how many stood for their pieces */
};

#define auto_coverage __attribute__((cleanup(coverage_deinit)))
void coverage_deinit(struct coverage *coverage);
uint64_t coverage_recorded_ns(const struct coverage *coverage);

/* Adds up all that store_list() would list. Fails with ENODATA if that is nothing. */
int store_load(const struct store *store, struct span span, struct profile **ret,
	       struct coverage *coverage, struct error *err);

struct load_limits {
	struct merge_options merge;
	bool use_digests;
	/* If set, it is asked before each piece, and its failure is the load's. */
	int (*check)(void *context, size_t sum_bytes, struct error *err);
	void *context;
};

int store_load_within(const struct store *store, struct span span, const struct load_limits *limits,
		      struct profile **ret, struct coverage *coverage, struct error *err);

/* The time that two loaded spans have in common; zeroed if there is none. */
struct span span_in_both(const struct profile *a, const struct profile *b);
