#include "event/counters.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "event/counter_set.h"
#include "event/machine.h"
#include "event/rate_limit.h"
#include "kernel/uevents.h"

/* Of the descriptors, this part at most is spent on seeing threads throttled. */
#define SPLIT_SHARE 8
#define MOST_SPLIT_COUNTERS 4096
/* CPUs also go and return without a uevent, as when the machine is suspended. */
#define RECHECK_INTERVAL_NS (2 * NS_PER_SECOND)

struct counters {
	struct counter_plan plan;
	VECTOR(struct counter_set) sets; /* those of one thread are together */
	bool some_cpus_only;
	struct counter_reading closed[MAX_EVENTS]; /* the sums of counters that are gone */
	struct rate_watch rate;
	struct uevent_watch uevents;
	uint64_t next_recheck_ns;
};

static void add_reading(struct counter_reading *sum, const struct counter_reading *reading)
{
	sum->value += reading->value;
	sum->enabled_ns += reading->enabled_ns;
	sum->running_ns += reading->running_ns;
	sum->throttled += reading->throttled;
}

/*
 * A thread may have a counter for each CPU or kind of core. All are enabled all the time, and they
 * take turns to run. Its time on CPUs that were not chosen must not pass for multiplexing.
 */
static void add_sets_reading(const struct counters *counters, size_t first, size_t end,
			     size_t event, struct counter_reading *sum)
{
	struct counter_reading own = { 0 };
	uint64_t longest_ns = 0;

	for (size_t i = first; i < end; i++) {
		vector_for_each(counter, &counters->sets.items[i].counters) {
			if (counter->event != event)
				continue;
			add_reading(&own, counter_read(counter));
			longest_ns = MAX(longest_ns, counter->last.enabled_ns);
		}
	}
	if (counters->sets.items[first].thread != ANY)
		own.enabled_ns = MAX(counters->some_cpus_only ? 0 : longest_ns, own.running_ns);
	add_reading(sum, &own);
}

struct counter_reading counters_read(const struct counters *counters, size_t event)
{
	struct counter_reading sum = counters->closed[event];
	const struct counter_set *sets = counters->sets.items;

	for (size_t first = 0, end = 0; first < counters->sets.size; first = end) {
		while (end < counters->sets.size && sets[end].thread == sets[first].thread)
			end++;
		add_sets_reading(counters, first, end, event, &sum);
	}
	return sum;
}

static void add_sets(struct counters *counters, struct counter_set set, const cpu_list *cpus)
{
	set.canary[0] = set.canary[1] = -1;
	for (size_t i = 0; i < (cpus->size ?: 1); i++) {
		set.cpu = cpus->size ? cpus->items[i] : ANY;
		vector_push(&counters->sets, set);
	}
}

/*
 * Only a counter that is tied to a CPU can tell that it was throttled. One for each CPU makes every
 * fork dearer, so threads get them only at a rate that may come near the limit.
 */
static bool should_split(const struct counter_plan *plan, size_t threads, size_t cpus)
{
	struct rlimit limit;
	bool at_risk = false;

	vector_for_each(event, plan->events) {
		bool rate_is_known = event->attr.freq || event_is_clock(event);

		at_risk |=
			event_can_be_throttled(event) &&
			(!rate_is_known || event_expected_rate(event) > plan->max_sample_rate / 2);
	}
	return at_risk && !getrlimit(RLIMIT_NOFILE, &limit) &&
	       threads * cpus * plan->events->size <=
		       MIN(limit.rlim_cur / SPLIT_SHARE, MOST_SPLIT_COUNTERS);
}

static int plan_threads(struct counters *counters, const struct counter_scope *scope,
			const cpu_list *chosen, struct error *err)
{
	auto_vector cpu_list present = { 0 };
	bool any_on_every_cpu = false;

	if (machine_present_cpus(&present, err) < 0)
		return -1;

	bool split = should_split(&counters->plan, scope->thread_count, present.size);
	struct counter_set set = { .beside_threads = true };

	for (size_t i = 0; i < scope->thread_count; i++) {
		set.thread = scope->threads[i];
		add_sets(counters, set, split && !chosen->size ? &present : chosen);
	}
	vector_for_each(event, counters->plan.events)
		any_on_every_cpu |= event->on_every_cpu;
	set.thread = ANY;
	set.role = SET_EVERY_CPU;
	if (any_on_every_cpu)
		add_sets(counters, set, chosen->size ? chosen : &present);
	return 0;
}

/* Whatever the scope, these are read on the CPUs that their PMUs name. */
static void plan_uncore(struct counters *counters)
{
	auto_vector cpu_list cpus = { 0 };
	bool seen[MAX_CPUS] = { 0 };

	vector_for_each(event, counters->plan.events) {
		for (size_t i = 0; event->uncore && i < event->parts.size; i++) {
			vector_for_each(cpu, &event->parts.items[i].cpus) {
				if (!take_leaving(seen[*cpu], true))
					vector_push(&cpus, *cpu);
			}
		}
	}
	if (cpus.size)
		add_sets(counters, (struct counter_set){ .thread = ANY, .role = SET_UNCORE },
			 &cpus);
}

static int plan_sets(struct counters *counters, const struct counter_scope *scope,
		     struct error *err)
{
	auto_vector cpu_list cpus = { 0 };

	for (size_t i = 0; i < scope->cpu_count; i++)
		vector_push(&cpus, scope->cpus[i]);
	if (scope->thread_count) {
		if (plan_threads(counters, scope, &cpus, err) < 0)
			return -1;
	} else {
		if (!cpus.size && machine_possible_cpus(&cpus, err) < 0)
			return -1;
		add_sets(counters, (struct counter_set){ .thread = ANY }, &cpus);
	}
	plan_uncore(counters);
	return 0;
}

static void close_sets(struct counters *counters)
{
	vector_for_each(set, &counters->sets)
		counter_set_close(set);
	vector_deinit(&counters->sets);
}

static int check_all_opened(const event_list *events, struct error *err)
{
	vector_for_each(event, events) {
		if (event->parts.size && !event->settled && !event->unsupported)
			return error_set(err, ENOENT,
					 "none of the chosen CPUs can count %s: choose "
					 "some of %s's with -C",
					 event->requested, event->parts.items->pmu);
	}
	return 0;
}

int counters_reopen(struct counters *counters, const struct counter_scope *scope, struct error *err)
{
	struct counter_plan *plan = &counters->plan;
	bool any_open = false;

	for (size_t i = 0; i < plan->events->size; i++)
		counters->closed[i] = counters_read(counters, i);
	close_sets(counters);
	counters->some_cpus_only = scope->cpu_count;
	plan->cgroup_fd = scope->cgroup_fd;
	plan->start_on_exec = scope->start_on_exec;
	plan->max_sample_rate = machine_max_sample_rate();
	if (plan_sets(counters, scope, err) < 0)
		return -1;

	vector_for_each(set, &counters->sets) {
		/* If every target was skipped, the last one has left the reason. */
		if (set->role != SET_TARGET && !any_open)
			return -1;
		if (counter_set_open(set, plan, err) < 0)
			return -1;
		any_open |= set->open;
	}
	return any_open ? check_all_opened(plan->events, err) : -1;
}

struct counters *counters_new(event_list *events, bool strict)
{
	struct counters *counters = xcalloc(1, sizeof(*counters));

	counters->plan.events = events;
	counters->plan.strict = strict;
	counters->rate.usual = machine_max_sample_rate();
	uevent_watch_init(&counters->uevents, "");
	memset(counters->plan.programs, -1, sizeof(counters->plan.programs));
	return counters;
}

int counters_open(event_list *events, const struct counter_scope *scope, bool strict,
		  struct counters **ret, struct error *err)
{
	auto_free(counters) struct counters *counters = counters_new(events, strict);

	if (counters_reopen(counters, scope, err) < 0)
		return -1;
	*ret = take(counters);
	return 0;
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	close_sets(counters);
	uevent_watch_deinit(&counters->uevents);
	free(counters);
}

int counters_attach(struct counters *counters, size_t event, int program_fd, struct error *err)
{
	counters->plan.programs[event] = program_fd;
	vector_for_each(set, &counters->sets) {
		if (counter_set_attach(set, &counters->plan, event, err) < 0)
			return -1;
	}
	return 0;
}

int counters_enable(struct counters *counters, struct error *err)
{
	counters->plan.enabled = true;
	vector_for_each(set, &counters->sets) {
		if (counter_set_enable(set, &counters->plan, err) < 0)
			return -1;
	}
	return 0;
}

static void follow_rate_limit(struct counters *counters, bool run_ends)
{
	counters->plan.max_sample_rate = machine_max_sample_rate();
	rate_watch_update(&counters->rate, counters->plan.events, counters->plan.max_sample_rate,
			  monotonic_ns(), run_ends);
}

void counters_disable(struct counters *counters)
{
	counters->plan.enabled = false;
	vector_for_each(set, &counters->sets)
		counter_set_disable(set);
	follow_rate_limit(counters, true);
}

static void retire(struct counters *counters, struct counter_set *set)
{
	vector_for_each(counter, &set->counters)
		add_reading(&counters->closed[counter->event], counter_read(counter));
	counter_set_close(set);
}

static void reopen_changed_cpus(struct counters *counters)
{
	auto_vector cpu_list online = { 0 };
	struct error err;

	vector_for_each(set, &counters->sets) {
		/* A thread's counters go with it, and the kernel moves a package's by itself. */
		if (set->thread != ANY || set->role == SET_UNCORE ||
		    (set->open && counter_set_cpu_stayed_online(set)))
			continue;
		retire(counters, set);
		set->late = true;

		if (!online.size && machine_online_cpus(&online, &err) < 0)
			return;
		if (cpu_list_has(&online, set->cpu) &&
		    counter_set_open(set, &counters->plan, &err) < 0 && !set->failure_noted) {
			note("CPU %d came online but is not sampled: %s", set->cpu, err.message);
			set->failure_noted = true;
		}
	}
}

void counters_follow_cpus(struct counters *counters)
{
	uint64_t now_ns = monotonic_ns();

	vector_for_each(set, &counters->sets)
		counter_set_count_throttling(set);
	if (!uevent_watch_fired(&counters->uevents) && now_ns < counters->next_recheck_ns)
		return;
	counters->next_recheck_ns = now_ns + RECHECK_INTERVAL_NS;
	follow_rate_limit(counters, false);
	reopen_changed_cpus(counters);
}
