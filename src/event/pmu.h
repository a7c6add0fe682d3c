/* The kernel's event sources, as sysfs describes them. */
#pragma once

#include "base/cleanup.h"
#include "base/parse.h"
#include "event/encoding.h"
#include "event/spelling.h"
#include "event/sysfs.h"

struct pmu {
	char *name, *path;
	uint32_t type;
	bool core;     /* it counts what a CPU executes */
	bool uncore;   /* it counts for a package or a device, and for no task */
	cpu_list cpus; /* where it can be opened; none: anywhere */
};

typedef VECTOR(struct pmu) pmu_list;

pmu_list pmu_list_read(const char *directory);
void pmu_list_deinit(pmu_list *pmus);

/* Whether `word` names it. One word may name many: "imc" is uncore_imc_0, uncore_imc_1... */
bool pmu_matches(const struct pmu *pmu, const char *word);

name_list pmu_aliases(const struct pmu *pmu);
/* The alias as the PMU spells it, or NULL. The caller frees it. */
char *pmu_find_alias(const struct pmu *pmu, const char *name);

struct pmu_event {
	struct encoding encoding;
	uint64_t period; /* that its alias recommends, or 0 */
	double scale;
	char unit[32];
};

/* `terms` are the PMU's fields, config words, rNNN and at most one alias, which the rest override.
 */
int pmu_encode(const struct pmu *pmu, const term_list *terms, struct pmu_event *ret,
	       struct error *err);

/* 0 to 2 for "config", "config1" and "config2", else -1. */
int config_word(const char *name);
