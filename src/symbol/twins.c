#include "symbol/twins.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "symbol/mangling.h"

/* Without what compilers add to the parts and copies of a function: .cold, [clone .isra.0] */
static char *plain_name(const char *name)
{
	auto_mem char *bare = xstrndup(
		name, is_mangled(name) && strchr(name, '$') ? strlen(name) : strcspn(name, "."));

	return (is_mangled(bare) ? demangle_unbounded(bare) : NULL) ?: take(bare);
}

/* As a C library exports a function with a reserved name under any other, or je_malloc as malloc.
 */
static bool is_exported_as(const char *inner, const char *exported)
{
	if (strchr(inner, ':') || strchr(exported, ':'))
		return false;
	exported += strspn(exported, "_");

	size_t length = strlen(inner), tail = strlen(exported), prefix = length - tail;

	return inner[0] == '_' ||
	       (tail <= length && prefix <= strlen("abc_") && !strcmp(inner + prefix, exported) &&
		(!prefix || inner[prefix - 1] == '_'));
}

/* Functions for large files are aliases of the plain ones: preadv64v2 of preadv2. */
static bool is_for_large_files(const char *inner, const char *exported)
{
	const char *mark = strstr(inner, "64");

	if (!mark || strncmp(inner, exported, mark - inner) != 0)
		return false;
	exported += mark - inner;
	return !strcmp(mark + 2, exported) || (mark[2] == 'v' && !strcmp(mark + 3, exported));
}

bool is_same_function(const char *symbol, const char *described)
{
	auto_mem char *ours = plain_name(symbol), *theirs = plain_name(described);

	return !strcmp(ours, theirs) || is_exported_as(theirs, ours) ||
	       is_for_large_files(theirs, ours);
}
