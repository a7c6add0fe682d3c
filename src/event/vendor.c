/* libpfm4 brings its own perf_event.h, so this file cannot include the kernel's. */
#include "event/vendor.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define DISABLED_VARIABLE "LIBPFM_DISABLED_PMUS"
#define CALL(library, function, ...) ((typeof(&function))dlsym(library, #function))(__VA_ARGS__)

/*
 * Its "perf" PMU only repeats the kernel's names, and to learn them it reads every tracepoint
 * through debugfs, which is slow and leaves tracefs mounted.
 */
static bool initialize(void *library)
{
	const char *value = getenv(DISABLED_VARIABLE);
	auto_mem char *before = value ? xstrdup(value) : NULL;
	auto_mem char *disabled = xasprintf("perf,%s", before ?: "");

	setenv(DISABLED_VARIABLE, disabled, true);

	bool ready = CALL(library, pfm_initialize) == PFM_SUCCESS;

	if (before)
		setenv(DISABLED_VARIABLE, before, true);
	else
		unsetenv(DISABLED_VARIABLE);
	return ready;
}

static void *open_library(void)
{
	return dlopen("libpfm.so.4", RTLD_LAZY);
}

/* Both steps do their work once, however often they are asked. */
static void *load(void)
{
	void *library = open_library();

	return library && initialize(library) ? library : NULL;
}

bool vendor_available(void)
{
	return open_library();
}

int vendor_find(const char *name, struct vendor_event *ret, struct error *err)
{
	void *library = load();
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	if (!library)
		return 0;

	int code = CALL(library, pfm_get_os_event_encoding, name, PFM_PLM0 | PFM_PLM3,
			PFM_OS_PERF_EVENT, &request);

	/* A wrong unit mask is a wrong name, and gets the nearest right ones. */
	if (code == PFM_ERR_NOTFOUND || code == PFM_ERR_ATTR || code == PFM_ERR_INVAL ||
	    code == PFM_ERR_NOINIT)
		return 0;
	if (code != PFM_SUCCESS)
		return error_usage(err, "bad event '%s' (%s): 'bpfprof list %.*s' shows its forms",
				   name, CALL(library, pfm_strerror, code),
				   (int)strcspn(name, ":."), name);
	ret->encoding = (struct encoding){ attr.type, { attr.config, attr.config1, attr.config2 } };
	snprintf(ret->modifiers, sizeof(ret->modifiers), "%s%s",
		 attr.exclude_user == attr.exclude_kernel ? ""
		 : attr.exclude_user			  ? "k"
							  : "u",
		 attr.exclude_host ? "G" : "");
	return 1;
}

/* As perf spells them: inst_retired.any_p. A PMU other than the CPU's own must be named. */
static void add_name(event_listing *listing, const pfm_pmu_info_t *pmu, const char *event,
		     const char *mask, const char *description)
{
	bool own = pmu->type == PFM_PMU_TYPE_CORE && pmu->pmu != PFM_PMU_INTEL_X86_ARCH;
	char *name = xasprintf("%s%s%s%s%s", own ? "" : pmu->name, own ? "" : "::", event,
			       mask ? "." : "", mask ?: "");

	for (char *c = name; *c; c++)
		*c = tolower((unsigned char)*c);
	vector_push(listing, (struct listed_event){ .name = name, .description = description });
}

static void list_event(event_listing *listing, void *library, const pfm_pmu_info_t *pmu, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	size_t before = listing->size;

	if (CALL(library, pfm_get_event_info, index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (CALL(library, pfm_get_event_attr_info, index, i, PFM_OS_PERF_EVENT, &mask) ==
			    PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			add_name(listing, pmu, event.name, mask.name, mask.desc);
	}
	if (listing->size == before)
		add_name(listing, pmu, event.name, NULL, event.desc);
}

void vendor_list(event_listing *listing)
{
	void *library = load();

	/* The installed library may be newer than its header, and know more PMUs. */
	for (int id = PFM_PMU_NONE; library && id < 4 * PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (CALL(library, pfm_get_pmu_info, id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int i = pmu.first_event; i >= 0; i = CALL(library, pfm_get_event_next, i))
			list_event(listing, library, &pmu, i);
	}
}
