#include "event/generic.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/alloc.h"

#define MOST_SPELLINGS 4
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct named_event {
	const char *name, *synonym;
	uint32_t type;
	uint64_t config;
	const char *arm_alias;
} named_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "cpu_cycles" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "inst_retired" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES), "l1d_cache" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "l1d_cache_refill" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "br_retired" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "br_mis_pred" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus_cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "stall_frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "stall_backend" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), NULL },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), NULL },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), NULL },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), NULL },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), NULL },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), NULL },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), NULL },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), NULL },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), NULL },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), NULL },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), NULL },
	{ "dummy", NULL, SOFTWARE(DUMMY), NULL },
	{ "off-cpu", NULL, SOFTWARE(DUMMY), NULL },
	{ "wall", NULL, SOFTWARE(CPU_CLOCK), NULL },
};

/* Each is in the order of the kernel's numbers. */
typedef const char *const spellings[MOST_SPELLINGS];
static spellings caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};
static spellings operations[] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static spellings results[] = { { "refs", "Reference", "ops", "access" }, { "misses", "miss" } };

static bool cache_does(size_t cache, size_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_L1I)
		return operation != PERF_COUNT_HW_CACHE_OP_WRITE;
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return true;
}

/* Passes one of these words, and a dash between it and the next. Returns its number, or -1. */
static int take_word(const char **cursor, spellings *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < MOST_SPELLINGS && words[i][j]; j++) {
			size_t length = strlen(words[i][j]);

			if (strncasecmp(*cursor, words[i][j], length) != 0)
				continue;

			const char *end = *cursor + length;

			if (!*end || (*end == '-' && end[1])) {
				*cursor = end + (*end == '-');
				return i;
			}
		}
	}
	return -1;
}

static bool find_cache_event(const char *name, struct encoding *ret)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));
	int result = take_word(&name, results, ARRAY_SIZE(results));

	if (operation < 0)
		operation = take_word(&name, operations, ARRAY_SIZE(operations));
	if (operation < 0)
		operation = PERF_COUNT_HW_CACHE_OP_READ;
	if (result < 0)
		result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	if (cache < 0 || *name || !cache_does(cache, operation))
		return false;
	*ret = (struct encoding){ PERF_TYPE_HW_CACHE, { cache | operation << 8 | result << 16 } };
	return true;
}

bool generic_find(const char *name, struct encoding *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct named_event *event = &named_events[i];

		if (!strcasecmp(name, event->name) ||
		    (event->synonym && !strcasecmp(name, event->synonym))) {
			*ret = (struct encoding){ event->type, { event->config } };
			return true;
		}
	}
	return find_cache_event(name, ret);
}

static void list_cache_events(event_listing *listing)
{
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
			if (!cache_does(cache, i))
				continue;

			char *all = xasprintf("%s-%s", caches[cache][0], operations[i][1]);
			char *misses =
				xasprintf("%s-%s-misses", caches[cache][0], operations[i][0]);

			vector_push(listing, (struct listed_event){ .name = all });
			vector_push(listing, (struct listed_event){ .name = misses });
		}
	}
}

void generic_list(event_listing *listing, enum event_kind kind)
{
	if (kind == KIND_CACHE) {
		list_cache_events(listing);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct named_event *event = &named_events[i];

		if ((event->type == PERF_TYPE_HARDWARE) == (kind == KIND_HARDWARE))
			vector_push(listing, (struct listed_event){ .name = xstrdup(event->name),
								    .synonym = event->synonym });
	}
}

const char *generic_arm_alias(const struct encoding *encoding)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (named_events[i].type == encoding->type &&
		    named_events[i].config == encoding->config[0])
			return named_events[i].arm_alias;
	}
	return NULL;
}
