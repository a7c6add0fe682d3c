/* All that the parser knows of a machine. Each source is read when a name first needs it. */
#pragma once

#include "event/pmu.h"

struct catalog {
	const char *pmu_directory;
	const char *tracing_directory; /* NULL: the running kernel's tracefs */
	bool vendor_names;	       /* ask libpfm4 */
	bool ibs_follows_tasks;
	bool ignores_precise; /* no driver of Arm's PMUs looks at the precise level */

	pmu_list pmus;
	int tracefs;
	bool pmus_read, tracefs_sought;
};

struct catalog catalog_of_this_machine(void);
void catalog_deinit(struct catalog *catalog);
#define auto_catalog __attribute__((cleanup(catalog_deinit)))

const pmu_list *catalog_pmus(struct catalog *catalog);
bool catalog_is_hybrid(struct catalog *catalog);
/* NULL if there is none. */
const struct pmu *catalog_pmu_named(struct catalog *catalog, const char *name);
/* The root of tracefs, which the catalog owns, or a negative errno. */
int catalog_tracefs(struct catalog *catalog);
