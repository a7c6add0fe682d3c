/* The samples of one binary by instruction, for a compiler or BOLT to optimise it with. */
#pragma once

#include "report/report.h"

struct binary_samples {
	uint64_t *counts; /* for each of the profile's frames; the caller's to free */
	const struct profile_event *event;
	const struct profile_mapping *mapping;
};

/* The binary is the one that the filters leave, or else the main program; of several builds, the
 * busiest. */
int binary_samples_choose(const struct profile *profile, const struct report_options *options,
			  struct binary_samples *samples, struct error *err);
