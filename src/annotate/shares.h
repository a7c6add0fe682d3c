/* Self and total weights for groups of frames. */
#pragma once

#include "report/selection.h"

/* Groups are numbered from 1. */
#define NO_GROUP 0

struct share {
	uint64_t self, total;
	size_t last_sample; /* so that a recursive stack counts once */
};

/* Returns an array by group, for the caller to free. */
struct share *shares_weigh(const struct profile *profile, const struct selection *selection,
			   const uint32_t *group_of_frame, size_t last_group);
