/* A profile of a part of another's time, or with its samples told apart by their slices. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* In slices. */
struct time_range {
	uint32_t first, end;
};

/* In order, and none touches the next. */
typedef VECTOR(struct time_range) time_range_list;

struct time_view {
	const time_range_list *ranges; /* NULL for all of the time */
	uint64_t quantum_ns;	       /* a multiple of the profile's */
	bool is_split;		       /* each sample gets the label LABEL_TIME */
};

/* What no slice records is left out: the counter's reading, and why walks ended. Losses stay. */
int profile_view_time(const struct profile *profile, const struct time_view *view,
		      struct profile **ret, struct error *err);

/* How many slices it has, whether or not they hold samples. */
uint32_t profile_slice_total(const struct profile *profile);

/* Fails if there would be too many slices once each long one is cut into single ones. */
int profile_check_single_slices(const struct profile *profile, uint32_t widening,
				struct error *err);
