/*
 * Adds profiles up, one at a time, each in time that is linear in its own size. Events that
 * measure the same become one, and their totals are kept: taken is still reported plus lost.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct merge_options {
	/* These labels are dropped, which keeps a long sum small. */
	bool forget_tid, forget_cpu;
	/* Unless 0, each profile brings only so many values of a key (profile/copy.h). */
	size_t most_values;
	/* Unless 0, old slices are made coarser at the end, until they take about this much. */
	size_t max_slice_bytes;
	/* Unless 0, the rarest stacks are folded (profile/fold.h) whenever the sum passes this. */
	size_t max_bytes;
};

struct profile_merger *profile_merger_new(struct merge_options options);
void profile_merger_free(struct profile_merger *merger);
DEFINE_AUTO_FREE(profile_merger)

/* Copies what it needs. Fails, having added nothing, if a sum would pass 2^63 or mix known counts
 * with unknown ones. */
int profile_merger_add(struct profile_merger *merger, const struct profile *profile,
		       struct error *err);

/* Roughly the memory that it uses. */
size_t profile_merger_bytes(const struct profile_merger *merger);

/* Consumes the merger. The result spans from the earliest start to the latest end. */
struct profile *profile_merger_finish(struct profile_merger *merger);
