/* Compares a profile of the built-in workload with what it must be. */
#pragma once

#include <sys/types.h>

#include "check/check.h"
#include "check/workload.h"
#include "profile/profile.h"

/* Where an event's samples have to land. */
enum skid_promise {
	SKID_ANY,
	SKID_ONE, /* on the instruction that caused it, or on the next */
	SKID_NONE,
};

/* In samples, unless it says otherwise. */
struct findings {
	uint64_t samples, lost;
	uint64_t right_stacks;
	uint64_t at_cause, at_next;
	uint64_t weights[CALLER_COUNT];
	bool has_cause;
};

/* Of the profile's first event, in the thread `tid`. */
struct findings findings_in(const struct profile *profile, pid_t tid,
			    const struct workload_places *places);

/* The result has no subject yet. */
struct check_result judge_findings(const struct findings *found, enum skid_promise promise);
