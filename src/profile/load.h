/* Reading saved profiles. Errors name the file. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Reads pprof files, ours or another tool's, and folded stacks, and merges them. A path of "-" is
 * stdin. `folded_counts` says that the weights of folded stacks are numbers of samples; otherwise
 * those samples' counts are unknown.
 */
int profile_load(const char *const *paths, size_t path_count, bool folded_counts,
		 struct profile **ret, struct error *err);

/* The same for one open file, which stays open. `name` is for messages. */
int profile_read(int fd, const char *name, bool folded_counts, struct profile **ret,
		 struct error *err);
