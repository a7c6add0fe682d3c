/* Reading saved profiles. Errors name the file. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct symbol_search;

struct load_options {
	/* The weights of folded stacks are numbers of samples; otherwise their counts are unknown.
	 */
	bool folded_counts;
	/* For the binaries of a perf.data file. With NULL, no other file is opened. */
	struct symbol_search *search;
	bool skips_source_lines;
};

/* Reads pprof files, folded stacks and what perf writes, and merges them. A path of "-" is stdin.
 */
int profile_load(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct profile **ret, struct error *err);

/* The same for one open file, which stays open, and with no search. `name` is for messages. */
int profile_read(int fd, const char *name, bool folded_counts, struct profile **ret,
		 struct error *err);
