#include "event/counter_set.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "event/detune.h"
#include "event/fallback.h"
#include "event/throttle.h"

struct open_request {
	const struct counter_plan *plan;
	const struct counter_set *set;
	const struct event *event;
	int leader_fd;
};

static int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
			   unsigned long flags)
{
	int fd = syscall(SYS_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int open_dummy(pid_t pid, int cpu, int group, unsigned long flags)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = true,
	};

	return perf_event_open(&attr, pid, cpu, group, flags);
}

bool counters_support_cgroup(int cgroup_fd)
{
	unsigned cpu = 0;

	syscall(SYS_getcpu, &cpu, NULL, NULL);
	auto_close int fd = open_dummy(cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP);
	return fd >= 0;
}

static int open_at(const struct open_request *request, struct perf_event_attr attr, int cpu,
		   int leader_fd)
{
	const struct counter_plan *plan = request->plan;
	const struct counter_set *set = request->set;

	detune(&attr, plan->max_sample_rate, hash_number(monotonic_ns()));
	if (set->thread == ANY && set->role != SET_UNCORE && plan->cgroup_fd >= 0)
		return perf_event_open(&attr, plan->cgroup_fd, cpu, leader_fd,
				       PERF_FLAG_PID_CGROUP);
	return perf_event_open(&attr, set->thread, cpu, leader_fd, 0);
}

static int open_counter(const struct perf_event_attr *attr, const void *context)
{
	const struct open_request *request = context;
	int fd = open_at(request, *attr, request->set->cpu, request->leader_fd);

	if (fd == -EINVAL && request->leader_fd >= 0 && strchr(request->event->modifiers, 'W'))
		return open_at(request, *attr, request->set->cpu, -1);
	return fd;
}

static int try_part(const struct perf_event_attr *attr, const struct event_part *part,
		    const void *context)
{
	const struct open_request *request = context;
	int cpu = part->cpus.size ? part->cpus.items[0] : request->set->cpu;
	auto_close int fd = open_at(request, *attr, cpu, -1);

	return MIN(fd, 0);
}

static bool belongs_here(const struct counter_set *set, const struct event *event)
{
	if (!event_has_counter(event) || event->unsupported)
		return false;
	if (event->uncore)
		return set->role == SET_UNCORE;
	return set->role ==
	       (event->on_every_cpu && set->beside_threads ? SET_EVERY_CPU : SET_TARGET);
}

static bool is_listed_for(const struct counter_set *set, const struct event_part *part)
{
	return !part || set->cpu == ANY || !part->cpus.size || cpu_list_has(&part->cpus, set->cpu);
}

static size_t counters_wanted(const struct counter_set *set, const struct event *event)
{
	size_t count = !event->parts.size;

	vector_for_each(part, &event->parts)
		count += is_listed_for(set, part);
	return count;
}

/*
 * A group cannot span PMUs, and it runs only where all its members can. So where a thread has a
 * counter for each kind of core, those of one kind form a group, and any others stand alone.
 */
static int find_leader(const struct counter_set *set, const event_list *events, size_t index,
		       const struct event_part *part)
{
	size_t leader = index;

	while (events->items[leader].follows_leader)
		leader--;

	bool one_each = counters_wanted(set, &events->items[leader]) == 1 &&
			counters_wanted(set, &events->items[index]) == 1;

	vector_for_each(counter, &set->counters) {
		if (leader != index && counter->event == leader &&
		    (one_each || (part && counter->part && !strcmp(part->pmu, counter->part->pmu))))
			return counter->fd;
	}
	return -1;
}

static bool has_other_part(const struct event *event, const struct event_part *part)
{
	vector_for_each(other, &event->parts) {
		if (other != part && !other->missing)
			return true;
	}
	return false;
}

/* Returns whether the run goes on without this counter. */
static bool do_without(const struct counter_set *set, const struct counter_plan *plan,
		       struct event *event, struct event_part *part, int code)
{
	if (code != ENOENT && code != ENXIO && code != EOPNOTSUPP)
		return false;
	if (!is_listed_for(set, part))
		return true;
	if (code == ENOENT && part && has_other_part(event, part) && !plan->strict) {
		note("%s has no '%s', so what runs there is left out (--strict fails instead)",
		     part->pmu, event->requested);
		part->missing = true;
		return true;
	}
	event->unsupported = event->counting && !event->settled;
	return event->unsupported;
}

static int add_counter(struct counter_set *set, const struct counter_plan *plan, size_t index,
		       struct event_part *part, struct error *err)
{
	struct event *event = &plan->events->items[index];
	struct open_request request = { plan, set, event,
					find_leader(set, plan->events, index, part) };
	struct event_opener opener = { .open = open_counter,
				       .context = &request,
				       .max_sample_rate = plan->max_sample_rate,
				       .part = part,
				       .try_part = try_part };

	event->attr.inherit = set->thread != ANY;
	event->attr.enable_on_exec = set->thread != ANY && plan->start_on_exec;

	struct counter counter = { .fd = event_open(event, &opener, plan->strict, err),
				   .event = index };

	if (counter.fd < 0)
		return do_without(set, plan, event, part, err->code) ? 0 : -1;
	counter.part = event->parts.size ? part : NULL;
	if (set->cpu != ANY && event_can_be_throttled(event))
		counter.ring = throttle_ring_map(counter.fd);
	vector_push(&set->counters, counter);
	return 0;
}

static int add_event(struct counter_set *set, const struct counter_plan *plan, size_t index,
		     struct error *err)
{
	struct event *event = &plan->events->items[index];

	if (!event->parts.size && add_counter(set, plan, index, NULL, err) < 0)
		return -1;
	/* An event that is replaced loses its parts on the way. */
	for (size_t i = 0; i < event->parts.size && !event->unsupported; i++) {
		struct event_part *part = &event->parts.items[i];

		if (!part->missing && (set->late || is_listed_for(set, part)) &&
		    add_counter(set, plan, index, part, err) < 0)
			return -1;
	}
	return plan->programs[index] >= 0 ? counter_set_attach(set, plan, index, err) : 0;
}

static int fill(struct counter_set *set, const struct counter_plan *plan, struct error *err)
{
	/* First, so that it sees all that befalls the counters. If it fails, so will they. */
	if (set->thread == ANY && set->role != SET_UNCORE) {
		set->canary[0] = open_dummy(ANY, set->cpu, -1, 0);
		if (set->canary[0] == -ENODEV)
			return error_set(err, ENODEV, "CPU %d is offline: choose another with -C",
					 set->cpu);
		if (set->canary[0] >= 0)
			set->canary[1] = open_dummy(ANY, set->cpu, set->canary[0], 0);
	}
	for (size_t i = 0; i < plan->events->size; i++) {
		if (belongs_here(set, &plan->events->items[i]) && add_event(set, plan, i, err) < 0)
			return -1;
	}
	return plan->enabled ? counter_set_enable(set, plan, err) : 0;
}

int counter_set_open(struct counter_set *set, const struct counter_plan *plan, struct error *err)
{
	set->open = fill(set, plan, err) == 0;
	if (set->open)
		return 0;
	counter_set_close(set);
	return err->code == (set->thread == ANY ? ENODEV : ESRCH) ? 0 : -1;
}

void counter_set_close(struct counter_set *set)
{
	vector_for_each(counter, &set->counters) {
		throttle_ring_unmap(counter->ring);
		close(counter->fd);
	}
	vector_deinit(&set->counters);
	for (size_t i = 0; i < ARRAY_SIZE(set->canary); i++) {
		cleanup_fd(&set->canary[i]);
		set->canary[i] = -1;
	}
	set->open = false;
}

int counter_set_attach(const struct counter_set *set, const struct counter_plan *plan, size_t event,
		       struct error *err)
{
	vector_for_each(counter, &set->counters) {
		if (counter->event == event &&
		    ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, plan->programs[event]) < 0)
			return error_from_errno(err, "cannot attach the BPF program to %s",
						plan->events->items[event].name);
	}
	return 0;
}

/* Backwards, so that a group's members are ready when their leader starts them all. */
int counter_set_enable(const struct counter_set *set, const struct counter_plan *plan,
		       struct error *err)
{
	if (plan->start_on_exec && set->thread != ANY)
		return 0;
	for (size_t i = set->counters.size; i--;) {
		const struct counter *counter = &set->counters.items[i];

		if (ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_from_errno(err, "cannot start %s",
						plan->events->items[counter->event].name);
	}
	return 0;
}

void counter_set_disable(const struct counter_set *set)
{
	vector_for_each(counter, &set->counters)
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool counter_set_cpu_stayed_online(const struct counter_set *set)
{
	struct {
		uint64_t members, values[2];
	} group;

	return read(set->canary[0], &group, sizeof(group)) == sizeof(group);
}

void counter_set_count_throttling(const struct counter_set *set)
{
	vector_for_each(counter, &set->counters)
		counter->last.throttled += throttle_ring_drain(counter->ring);
}

/* A pinned counter that lost its place reads as nothing at all. */
const struct counter_reading *counter_read(struct counter *counter)
{
	struct counter_reading *last = &counter->last;
	struct {
		uint64_t value, enabled_ns, running_ns;
	} now; /* laid out as the events' read_format */

	last->throttled += throttle_ring_drain(counter->ring);
	if (read(counter->fd, &now, sizeof(now)) == sizeof(now)) {
		last->value = MAX(last->value, now.value);
		last->enabled_ns = MAX(last->enabled_ns, now.enabled_ns);
		last->running_ns = MAX(last->running_ns, now.running_ns);
	}
	return last;
}
