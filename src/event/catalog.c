#include "event/catalog.h"

#include <string.h>
#include <sys/utsname.h>

#include "arch.h"
#include "event/tracefs.h"

struct catalog catalog_of_this_machine(void)
{
	struct utsname system;

	uname(&system);
	return (struct catalog){ .pmu_directory = "/sys/bus/event_source/devices",
				 .vendor_names = true,
				 .ignores_precise = ARCH_ARM64,
				 .ibs_follows_tasks = strverscmp(system.release, "6.2") >= 0 };
}

void catalog_deinit(struct catalog *catalog)
{
	pmu_list_deinit(&catalog->pmus);
	if (catalog->tracefs_sought)
		cleanup_fd(&catalog->tracefs);
}

const pmu_list *catalog_pmus(struct catalog *catalog)
{
	if (!catalog->pmus_read)
		catalog->pmus = pmu_list_read(catalog->pmu_directory);
	catalog->pmus_read = true;
	return &catalog->pmus;
}

bool catalog_is_hybrid(struct catalog *catalog)
{
	size_t kinds = 0;

	vector_for_each(pmu, catalog_pmus(catalog))
		kinds += pmu->core;
	return kinds > 1;
}

const struct pmu *catalog_pmu_named(struct catalog *catalog, const char *name)
{
	vector_for_each(pmu, catalog_pmus(catalog)) {
		if (!strcmp(pmu->name, name))
			return pmu;
	}
	return NULL;
}

int catalog_tracefs(struct catalog *catalog)
{
	if (!catalog->tracefs_sought)
		catalog->tracefs = tracefs_open(catalog->tracing_directory);
	catalog->tracefs_sought = true;
	return catalog->tracefs;
}
