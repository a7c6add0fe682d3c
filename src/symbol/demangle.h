#pragma once

#include "base/intern.h"

bool is_mangled(const char *name);

/*
 * A C++ or Rust name as people write it, without parameters or hashes, as perf shows it. NULL if
 * the name is not mangled, or is too long or too deep to demangle safely. The caller frees it.
 */
char *demangle(const char *raw_name);

/* Remembers the results, and gives up if they take too long in all. A zeroed one is empty. */
struct demangler {
	struct intern raw_names;
	VECTOR(char *) names;
	size_t bytes;
	uint64_t spent_ns;
};

void demangler_deinit(struct demangler *demangler);
/* `raw_name` itself if it cannot be demangled. */
const char *demangler_name(struct demangler *demangler, const char *raw_name);
