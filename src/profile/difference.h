/* A comparison in the form that `go tool pprof -diff_base` saves. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* The earlier samples are negative, and have the label by which pprof knows them. */
void profile_write_difference(const struct profile *before, const struct profile_event *old,
			      const struct profile *after, const struct profile_event *new,
			      FILE *out);
