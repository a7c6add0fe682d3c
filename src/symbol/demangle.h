#pragma once

#include "base/intern.h"
#include "symbol/mangling.h"

/*
 * Demangles names that others chose, in a worker that can be stopped.
 * Remembers the results, and gives up if they take too long in all. A zeroed one is empty.
 */
struct demangler {
	struct intern digests; /* of the raw names */
	VECTOR(char *) names;  /* NULL for one that is too long or too deep, or is corrupt */
	size_t bytes;
	uint64_t spent_ns;
};

void demangler_deinit(struct demangler *demangler);

/* The work is done in another process, so a name costs far less as one of a batch. */
void demangler_prepare(struct demangler *demangler, const char *const *raw_names, size_t count);
/* `raw_name` itself if it cannot be demangled. */
const char *demangler_name(struct demangler *demangler, const char *raw_name);

/* One name, for the caller to free. NULL if it cannot be demangled. */
char *demangle(const char *raw_name);
