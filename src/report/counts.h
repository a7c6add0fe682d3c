/* The counters' own readings and the times, as perf stat and time show them. Needs no samples. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

/* What the count must be multiplied by: above 1 if the event had to share its counter. */
double counts_scale(const struct profile_event_info *info);

/* Each line starts with `prefix`. */
void counts_print(const struct profile *profile, const char *prefix, FILE *out);

/* {"events": [...], "elapsed_ns", "user_ns", "system_ns", "cpus_utilized"}, a new reference. */
json_t *counts_json(const struct profile *profile);
