/* The direct callers and callees of one function. */
#pragma once

#include "report/sites.h"

struct call {
	struct report_site site;
	uint64_t weight; /* of the stacks with this call, each counted once */
};

typedef VECTOR(struct call) call_list;

struct calls {
	uint64_t self, total;
	call_list callers, callees; /* heaviest first; their names are the profile's */
};

/* If the function's `dso` is NULL, functions are told apart by name alone. */
void calls_find(struct calls *calls, const struct profile *profile,
		const struct profile_event *event, const struct report_options *options,
		const struct report_site *function);
void calls_deinit(struct calls *calls);
