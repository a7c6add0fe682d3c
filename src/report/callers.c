#include "report/callers.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"

#define SYSTEM_LIBRARIES                                                                             \
	"@(\\[vdso]|ld-*|lib@(c|m|dl|rt|pthread|gcc_s|stdc++|c++|c++abi|std|gomp|jemalloc|mimalloc|" \
	"tcmalloc*)[.-]*|heap-*.so)"

/* Those of the languages' own libraries, which are compiled into a program. */
static const char *const system_prefixes[] = {
	"std::",       "<std::",   "core::",   "<core::",  "alloc::",	"<alloc::", "__",
	"operator ",   "runtime.", "runtime/", "syscall.", "internal/", "sync.",    "os.(*File)",
	"time.Sleep",  "java.",	   "java/",    "jdk.",	   "jdk/",	"sun.",	    "sun/",
	"parking_lot", "pthread_", "malloc",   "calloc",   "realloc",
};

/* Of a script, where its standard library's ways to wait are. */
#define SYSTEM_SCRIPTS "@(threading|queue|selectors|socket|ssl|subprocess).py"

/* A managed frame is the program's, and the native ones inside it are its runtime's. */
enum standing {
	OF_SYSTEM,
	NATIVE,
	MANAGED,
};

static enum standing standing_of(const struct report_site *site)
{
	bool is_managed = site->language != LANGUAGE_NONE;

	if (site->kind == CODE_KERNEL || site->kind == CODE_MARKER ||
	    !fnmatch(is_managed ? SYSTEM_SCRIPTS : SYSTEM_LIBRARIES, basename(site->dso),
		     FNM_EXTMATCH))
		return OF_SYSTEM;
	for (size_t i = 0; i < ARRAY_SIZE(system_prefixes); i++) {
		if (starts_with(site->symbol, system_prefixes[i]))
			return OF_SYSTEM;
	}
	return is_managed ? MANAGED : NATIVE;
}

/* The name's id, and the standing in the lowest two bits. */
static uint32_t label_site(const struct report_site *site, void *context)
{
	enum standing standing = standing_of(site);

	return standing ? intern_add_string(context, site->symbol) << 2 | standing : OF_SYSTEM;
}

uint32_t *callers_of_nodes(const struct profile *profile, const struct report_options *options,
			   struct intern *names)
{
	uint32_t *callers = xcalloc(profile->node_count, sizeof(*callers));
	uint32_t none = intern_add_string(names, NO_VALUE_NAME) << 2;
	struct sites sites;

	sites_init(&sites, profile, options, label_site, names);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		callers[i] = node.parent == NO_NODE ? none : callers[node.parent];
		for (uint32_t site = sites.starts[node.value]; site < sites.starts[node.value + 1];
		     site++) {
			uint32_t label = sites.labels.items[site];

			if (label && label % 4 >= callers[i] % 4)
				callers[i] = label;
		}
	}
	for (uint32_t i = 0; i < profile->node_count; i++)
		callers[i] >>= 2;
	sites_deinit(&sites);
	return callers;
}
