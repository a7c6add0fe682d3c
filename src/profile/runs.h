/* Several runs of one job in one profile: each sample has its run's number, from 1, as a label. */
#pragma once

#include "profile/merge.h"

#define MAX_RUNS 1000

/* 1 for a profile of one run. */
uint32_t profile_run_count(const struct profile *profile);
/* From 0. */
uint32_t profile_run_of(const struct profile *profile, uint32_t set);

/* Adds the profile's runs after the `*count` that the merger has, and adds to that. */
int profile_merger_add_runs(struct profile_merger *merger, const struct profile *profile,
			    uint32_t *count, struct error *err);
