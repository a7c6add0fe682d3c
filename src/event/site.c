#include "event/site.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "event/settle.h"
#include "event/throttle.h"

struct open_request {
	const struct site_plan *plan;
	const struct site *site;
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
	const struct site_plan *plan = request->plan;
	const struct site *site = request->site;

	if (site->thread == ANY && site->role != SITE_UNCORE && plan->cgroup_fd >= 0)
		return perf_event_open(&attr, plan->cgroup_fd, cpu, leader_fd,
				       PERF_FLAG_PID_CGROUP);
	return perf_event_open(&attr, site->thread, cpu, leader_fd, 0);
}

static int open_counter(const struct perf_event_attr *attr, const void *context)
{
	const struct open_request *request = context;
	int fd = open_at(request, *attr, request->site->cpu, request->leader_fd);

	if (fd == -EINVAL && request->leader_fd >= 0 && strchr(request->event->modifiers, 'W'))
		return open_at(request, *attr, request->site->cpu, -1);
	return fd;
}

static int try_part(const struct perf_event_attr *attr, const struct event_part *part,
		    const void *context)
{
	const struct open_request *request = context;
	int cpu = part->cpus.size ? part->cpus.items[0] : request->site->cpu;
	auto_close int fd = open_at(request, *attr, cpu, -1);

	return MIN(fd, 0);
}

static bool belongs_here(const struct site *site, const struct event *event)
{
	if (event->hook == HOOK_SWITCH || event->unsupported)
		return false;
	if (event->uncore)
		return site->role == SITE_UNCORE;
	return site->role ==
	       (event->on_every_cpu && site->beside_threads ? SITE_EVERY_CPU : SITE_TARGET);
}

static bool is_listed_for(const struct site *site, const struct event_part *part)
{
	return !part || site->cpu == ANY || !part->cpus.size ||
	       cpu_list_has(&part->cpus, site->cpu);
}

static size_t counters_wanted(const struct site *site, const struct event *event)
{
	size_t count = !event->parts.size;

	vector_for_each(part, &event->parts)
		count += is_listed_for(site, part);
	return count;
}

/*
 * A group cannot span PMUs, and it runs only where all its members can. So where a thread has a
 * counter for each kind of core, those of one kind form a group, and any others stand alone.
 */
static int find_leader(const struct site *site, const event_list *events, size_t index,
		       const struct event_part *part)
{
	size_t leader = index;

	while (events->items[leader].follows_leader)
		leader--;

	bool one_each = counters_wanted(site, &events->items[leader]) == 1 &&
			counters_wanted(site, &events->items[index]) == 1;

	vector_for_each(counter, &site->counters) {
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
static bool do_without(const struct site *site, const struct site_plan *plan, struct event *event,
		       struct event_part *part, int code)
{
	if (code != ENOENT && code != ENXIO && code != EOPNOTSUPP)
		return false;
	if (!is_listed_for(site, part))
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

static int add_counter(struct site *site, const struct site_plan *plan, size_t index,
		       struct event_part *part, struct error *err)
{
	struct event *event = &plan->events->items[index];
	struct open_request request = { plan, site, event,
					find_leader(site, plan->events, index, part) };
	struct event_opener opener = { .open = open_counter,
				       .context = &request,
				       .max_sample_rate = plan->max_sample_rate,
				       .part = part,
				       .try_part = try_part };

	event->attr.inherit = site->thread != ANY;
	event->attr.enable_on_exec = site->thread != ANY && plan->start_on_exec;

	struct counter counter = { .fd = event_open(event, &opener, plan->strict, err),
				   .event = index };

	if (counter.fd < 0)
		return do_without(site, plan, event, part, err->code) ? 0 : -1;
	counter.part = event->parts.size ? part : NULL;
	if (site->cpu != ANY && event_can_be_throttled(event))
		counter.ring = throttle_ring_map(counter.fd);
	vector_push(&site->counters, counter);
	return 0;
}

static int add_event(struct site *site, const struct site_plan *plan, size_t index,
		     struct error *err)
{
	struct event *event = &plan->events->items[index];

	if (!event->parts.size && add_counter(site, plan, index, NULL, err) < 0)
		return -1;
	/* An event that is replaced loses its parts on the way. */
	for (size_t i = 0; i < event->parts.size && !event->unsupported; i++) {
		struct event_part *part = &event->parts.items[i];

		if (!part->missing && (site->late || is_listed_for(site, part)) &&
		    add_counter(site, plan, index, part, err) < 0)
			return -1;
	}
	return plan->programs[index] >= 0 ? site_attach(site, plan, index, err) : 0;
}

static int fill(struct site *site, const struct site_plan *plan, struct error *err)
{
	/* First, so that it sees all that befalls the counters. If it fails, so will they. */
	if (site->thread == ANY && site->role != SITE_UNCORE) {
		site->canary[0] = open_dummy(ANY, site->cpu, -1, 0);
		if (site->canary[0] == -ENODEV)
			return error_set(err, ENODEV, "CPU %d is offline: choose another with -C",
					 site->cpu);
		if (site->canary[0] >= 0)
			site->canary[1] = open_dummy(ANY, site->cpu, site->canary[0], 0);
	}
	for (size_t i = 0; i < plan->events->size; i++) {
		if (belongs_here(site, &plan->events->items[i]) &&
		    add_event(site, plan, i, err) < 0)
			return -1;
	}
	return plan->enabled ? site_enable(site, plan, err) : 0;
}

int site_open(struct site *site, const struct site_plan *plan, struct error *err)
{
	site->open = fill(site, plan, err) == 0;
	if (site->open)
		return 0;
	site_close(site);
	return err->code == (site->thread == ANY ? ENODEV : ESRCH) ? 0 : -1;
}

void site_close(struct site *site)
{
	vector_for_each(counter, &site->counters) {
		throttle_ring_unmap(counter->ring);
		close(counter->fd);
	}
	vector_deinit(&site->counters);
	for (size_t i = 0; i < ARRAY_SIZE(site->canary); i++) {
		cleanup_fd(&site->canary[i]);
		site->canary[i] = -1;
	}
	site->open = false;
}

int site_attach(const struct site *site, const struct site_plan *plan, size_t event,
		struct error *err)
{
	vector_for_each(counter, &site->counters) {
		if (counter->event == event &&
		    ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, plan->programs[event]) < 0)
			return error_from_errno(err, "cannot attach the BPF program to %s",
						plan->events->items[event].name);
	}
	return 0;
}

/* Backwards, so that a group's members are ready when their leader starts them all. */
int site_enable(const struct site *site, const struct site_plan *plan, struct error *err)
{
	if (plan->start_on_exec && site->thread != ANY)
		return 0;
	for (size_t i = site->counters.size; i--;) {
		const struct counter *counter = &site->counters.items[i];

		if (ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_from_errno(err, "cannot start %s",
						plan->events->items[counter->event].name);
	}
	return 0;
}

void site_disable(const struct site *site)
{
	vector_for_each(counter, &site->counters)
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool site_cpu_stayed_online(const struct site *site)
{
	struct {
		uint64_t members, values[2];
	} group;

	return read(site->canary[0], &group, sizeof(group)) == sizeof(group);
}

void site_count_throttling(const struct site *site)
{
	vector_for_each(counter, &site->counters)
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
