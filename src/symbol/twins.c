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

/* As a library exports a function with a reserved name, or je_malloc as malloc. */
static bool is_exported_as(const char *inner, const char *exported)
{
	if (inner[0] == '_' && exported[0] != '_' && !strchr(inner, ':') && !strchr(exported, ':'))
		return true;
	exported += strspn(exported, "_");

	const char *found = strstr(inner, exported);
	size_t length = strlen(inner), tail = strlen(exported);

	if (!found || strchr(inner, ':'))
		return false;
	return inner[0] == '_' || length == tail ||
	       (length - tail <= sizeof("abc") && found[-(found > inner)] == '_' && !found[tail]);
}

bool is_same_function(const char *symbol, const char *described)
{
	auto_mem char *ours = plain_name(symbol), *theirs = plain_name(described);

	return !strcmp(ours, theirs) || is_exported_as(theirs, ours);
}
