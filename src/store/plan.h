/* Which pieces to read, merge or drop. These only look at sorted lists, and touch no file. */
#pragma once

#include "store/piece.h"

/* Appends the pieces that hold the span, each window once. */
void plan_query(const piece_list *all, struct span span, bool use_sums, piece_list *chosen);

/* The clock jumped just before the window of this number. */
struct clock_step {
	uint64_t window;
	int64_t step_ns;
};

typedef VECTOR(struct clock_step) step_list;

struct plan_time {
	uint64_t now_ns;
	step_list steps;
};

/*
 * Moves from `all` to `dropped` the pieces that a coarser one has replaced, those beyond
 * `retain_ns`, and then the oldest until the rest fits. The newest always stays: it carries the
 * numbering on.
 */
void plan_drops(piece_list *all, const struct plan_time *time, uint64_t retain_ns,
		uint64_t max_bytes, piece_list *dropped);

/* `count` neighbours of the list, to be added up. */
struct run {
	size_t start, count;
};

typedef VECTOR(struct run) run_list;

/* Appends the runs that are due to become pieces of the tier. `all` has been through the drops. */
void plan_merges(const piece_list *all, const struct plan_time *time, enum tier tier,
		 run_list *runs);

/* In the rest, `pieces` is a result of plan_query(). */

/* Puts the longest digests, up to `longest_ns`, in place of the runs that they stand for. */
void plan_with_digests(piece_list *pieces, const piece_list *digests, uint64_t longest_ns);

/* Appends the digests that are due, without totals: the newest hour's first, and parts first. */
void plan_digests(const piece_list *pieces, const piece_list *digests, piece_list *due);

/* Moves to `dropped` the digests that have lost a piece, and those of a minute that is merged. */
void plan_digest_drops(const piece_list *pieces, piece_list *digests, piece_list *dropped);
