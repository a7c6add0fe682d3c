#include "runtime/refusal.h"

#include "base/alloc.h"
#include "base/cleanup.h"

char *runtime_refusal(const char *language, unsigned int version, const char *build,
		      const char *known)
{
	auto_mem char *which =
		version ? xasprintf("%s%s %u.%u", build, language, version / 100, version % 100)
			: xasprintf("an unknown version of %s", language);

	return xasprintf(
		"%s, so its stacks have only native frames: %s's functions are shown for %s", which,
		language, known);
}
