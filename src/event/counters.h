/* The open perf events: one counter for each event on each CPU or thread. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "event/event.h"

/* Where to count. With threads, their future children and threads are counted too. */
struct counter_scope {
	const pid_t *threads; /* none: every task */
	size_t thread_count;
	const int *cpus; /* none: every CPU */
	size_t cpu_count;
	int cgroup_fd;	    /* or -1 */
	bool start_on_exec; /* counters_enable() then leaves the start to the thread's exec */
};

struct counter_reading {
	uint64_t value; /* not scaled */
	uint64_t enabled_ns, running_ns;
	uint64_t throttled; /* how often the kernel stopped it for sampling too fast */
};

struct counters;

/*
 * Opens the counters, disabled. An event that this machine lacks is changed, in `events`, to the
 * nearest one that it has, unless `strict`. `events` must outlive the counters. Threads that have
 * exited and CPUs that are offline are skipped; if that leaves no thread, the error is ESRCH.
 */
int counters_open(event_list *events, const struct counter_scope *scope, bool strict,
		  struct counters **ret, struct error *err);
/* The same with none open yet, for counters_reopen(). */
struct counters *counters_new(event_list *events, bool strict);
void counters_free(struct counters *counters);
DEFINE_AUTO_FREE(counters)

/*
 * Replaces the counters by those of another scope, attached and enabled as the old ones were.
 * Whatever had inherited the old ones is no longer counted.
 */
int counters_reopen(struct counters *counters, const struct counter_scope *scope,
		    struct error *err);

/* Whether the kernel can confine counters to this cgroup. */
bool counters_support_cgroup(int cgroup_fd);

/* `program_fd` must stay open as long as the counters do. */
int counters_attach(struct counters *counters, size_t event, int program_fd, struct error *err);
int counters_enable(struct counters *counters, struct error *err);
void counters_disable(struct counters *counters);

/*
 * Opens, attaches and starts counters on CPUs that have come online, or gone and come back. Called
 * a few times a second, it also keeps count of throttling and notes a lowered sample rate. Most
 * calls make one system call, however many CPUs there are.
 */
void counters_follow_cpus(struct counters *counters);

/* The sum over the event's counters since they were opened. No field of it ever falls. */
struct counter_reading counters_read(const struct counters *counters, size_t event);
