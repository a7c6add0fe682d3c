/* The latest cuts of a recording, within a span of time and a bound on memory. */
#pragma once

#include "base/vector.h"
#include "profile/profile.h"

#define RECENT_SINCE_START UINT64_MAX

struct recent_slice {
	struct profile *profile;
	uint64_t duration_ns;
	size_t size;
};

struct recent {
	uint64_t window_ns;   /* 0 keeps the latest cut alone */
	size_t budget;	      /* in bytes; the latest cut is kept whatever its size */
	size_t max_sum_bytes; /* unless 0, the sum's rarest stacks are folded to stay below it */
	VECTOR(struct recent_slice) slices; /* oldest first */
	bool over_budget;		    /* so the span is shorter than the window */
};

/* Takes the cut, and drops what has become too old or too much. */
void recent_add(struct recent *recent, struct profile *cut);
void recent_clear(struct recent *recent);

/* The sum of what is kept, or NULL if nothing is. */
struct profile *recent_sum(const struct recent *recent);
