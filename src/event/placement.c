#include "event/placement.h"

#include <string.h>

#include "base/alloc.h"
#include "event/generic.h"

/* The raw codes that the kernel hands to IBS: cycles, and retired micro-operations. */
#define AMD_CYCLES 0x76
#define AMD_OPERATIONS 0xc1

void place_on_pmu(struct event *event, const struct pmu *pmu, const struct encoding *encoding)
{
	struct event_part part = { .pmu = xstrdup(pmu->name), .encoding = *encoding };

	vector_for_each(cpu, &pmu->cpus)
		vector_push(&part.cpus, *cpu);
	if (!event->parts.size)
		attr_set_encoding(&event->attr, encoding);
	vector_push(&event->parts, part);
	event->uncore |= pmu->uncore;
	if (!strncmp(pmu->name, "ibs_", 4))
		event->ibs = IBS_ALWAYS;
}

static struct encoding encoding_for_core(const struct pmu *pmu, struct encoding encoding)
{
	if (encoding.type == PERF_TYPE_RAW) {
		encoding.type = pmu->type;
		return encoding;
	}

	/* Arm's PMUs take a type inside `config` only from Linux 6.6, and their aliases always. */
	struct term alias = { .key = (char *)generic_arm_alias(&encoding) };
	struct pmu_event named;
	struct error err;

	if (alias.key && !strncmp(pmu->name, "arm", 3) &&
	    !pmu_encode(pmu, &(term_list){ &alias, 1, 1 }, &named, &err))
		return named.encoding;
	encoding.config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return encoding;
}

void place_on_core(struct event *event, const struct pmu *pmu, const struct encoding *encoding,
		   struct catalog *catalog)
{
	struct encoding own =
		catalog_is_hybrid(catalog) ? encoding_for_core(pmu, *encoding) : *encoding;

	place_on_pmu(event, pmu, &own);
}

void place_anywhere(struct event *event, const struct encoding *encoding, struct catalog *catalog)
{
	bool on_core = encoding->type == PERF_TYPE_HARDWARE ||
		       encoding->type == PERF_TYPE_HW_CACHE || encoding->type == PERF_TYPE_RAW;

	if (on_core && catalog_is_hybrid(catalog)) {
		vector_for_each(pmu, catalog_pmus(catalog)) {
			if (pmu->core)
				place_on_core(event, pmu, encoding, catalog);
		}
	}
	attr_set_encoding(&event->attr, encoding);
}

static bool is_forwarded_to_ibs(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config == PERF_COUNT_HW_CPU_CYCLES;
	return attr->type == PERF_TYPE_RAW &&
	       (attr->config == AMD_CYCLES || attr->config == AMD_OPERATIONS);
}

void place_on_ibs(struct event *event, struct catalog *catalog)
{
	if (event->attr.precise_ip && is_forwarded_to_ibs(&event->attr) &&
	    catalog_pmu_named(catalog, "ibs_op"))
		event->ibs = IBS_IF_PRECISE;
	/* The members of a group must all count the same tasks. */
	event->on_every_cpu = event->ibs && !catalog->ibs_follows_tasks && !event->grouped;
	event_set_precision(event, event->attr.precise_ip);
}
