/* The events that have no counter: probes, the heap, latency and wakeups. */
#pragma once

#include "event/sysfs.h"
#include "source/plan.h"
#include "source/preload.h"

#define DEFAULT_HEAP_INTERVAL (512 << 10)
#define MOST_HEAP_INTERVAL (1ULL << 30)

struct source_options {
	uint64_t heap_interval, min_latency_ns;
	bool data;	      /* label samples with what they touched */
	bool without_preload; /* probe a command's allocator, as that of a running process */
	char preloaded[PRELOAD_PATH_BYTES]; /* the library that the command gets, or "" */
};

/*
 * Finds where the events' probes go, in the targets. The result is NULL if they need none. Events
 * that are to have data addresses are changed to ask for them.
 */
int sources_plan(event_list *events, const struct source_options *options,
		 const struct targets *targets, struct probe_plan **ret, struct error *err);

/* Whether `bpfprof list` is asked for probes; and then their names, sorted. */
bool sources_can_list(const char *pattern);
int sources_list(const char *pattern, name_list *names, struct error *err);
