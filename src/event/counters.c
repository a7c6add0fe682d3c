#include "event/counters.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "event/machine.h"
#include "event/settle.h"

#define ANY (-1)

/* One thread, one CPU, or one thread on one CPU: it has a counter for each event. */
struct site {
	pid_t thread;
	int cpu;
	int fds[MAX_EVENTS];
	/*
	 * A CPU that goes offline silences its counters for good, and breaks up their groups. So a
	 * group of two idle events shows that it happened, and reading it interrupts no CPU.
	 */
	int canary[2];
	bool open;
	bool failure_noted;
};

struct counters {
	event_list *events;
	bool strict, enabled;
	int cgroup_fd;
	bool start_on_exec;
	uint64_t max_sample_rate;
	VECTOR(struct site) sites;
	int programs[MAX_EVENTS];
	struct counter_reading closed[MAX_EVENTS]; /* the sums of counters that are gone */
};

struct open_request {
	const struct counters *counters;
	const struct site *site;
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

static int open_counter(const struct perf_event_attr *event_attr, const void *context)
{
	const struct open_request *request = context;
	const struct site *site = request->site;
	int cgroup_fd = request->counters->cgroup_fd;
	struct perf_event_attr attr = *event_attr;

	if (site->thread == ANY && cgroup_fd >= 0)
		return perf_event_open(&attr, cgroup_fd, site->cpu, -1, PERF_FLAG_PID_CGROUP);
	attr.inherit = site->thread != ANY;
	attr.enable_on_exec = request->counters->start_on_exec;
	return perf_event_open(&attr, site->thread, site->cpu, -1, 0);
}

static void add_reading(struct counter_reading *sum, int fd)
{
	struct {
		uint64_t value, enabled_ns, running_ns;
	} reading; /* laid out as the events' read_format */

	if (fd < 0 || read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return;
	sum->value += reading.value;
	sum->enabled_ns += reading.enabled_ns;
	sum->running_ns += reading.running_ns;
}

static void close_site(struct counters *counters, struct site *site)
{
	for (size_t i = 0; i < counters->events->size; i++) {
		auto_close int fd = take_fd(site->fds[i]);

		add_reading(&counters->closed[i], fd);
	}
	for (size_t i = 0; i < ARRAY_SIZE(site->canary); i++) {
		cleanup_fd(&site->canary[i]);
		site->canary[i] = -1;
	}
	site->open = false;
}

static int attach(const struct counters *counters, const struct site *site, size_t event,
		  struct error *err)
{
	if (ioctl(site->fds[event], PERF_EVENT_IOC_SET_BPF, counters->programs[event]) < 0)
		return error_from_errno(err, "cannot attach the BPF program to %s",
					counters->events->items[event].name);
	return 0;
}

static int enable(const struct counters *counters, const struct site *site, struct error *err)
{
	for (size_t i = 0; i < counters->events->size && !counters->start_on_exec; i++) {
		if (site->fds[i] >= 0 && ioctl(site->fds[i], PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_from_errno(err, "cannot start %s",
						counters->events->items[i].name);
	}
	return 0;
}

static int fill_site(struct counters *counters, struct site *site, struct error *err)
{
	struct open_request request = { counters, site };
	struct event_opener opener = { open_counter, &request, counters->max_sample_rate };

	/* First, so that it sees all that befalls the counters. If it fails, so will they. */
	if (site->thread == ANY) {
		site->canary[0] = open_dummy(ANY, site->cpu, -1, 0);
		if (site->canary[0] >= 0)
			site->canary[1] = open_dummy(ANY, site->cpu, site->canary[0], 0);
	}
	for (size_t i = 0; i < counters->events->size; i++) {
		struct event *event = &counters->events->items[i];

		if (event->hook == HOOK_SWITCH || event->unsupported)
			continue;
		site->fds[i] = event_open(event, &opener, counters->strict, err);
		if (site->fds[i] < 0 && event->counting && err->code == ENOENT) {
			event->unsupported = true;
			continue;
		}
		if (site->fds[i] < 0 ||
		    (counters->programs[i] >= 0 && attach(counters, site, i, err) < 0))
			return -1;
	}
	return counters->enabled ? enable(counters, site, err) : 0;
}

/* A thread that has exited or a CPU that is offline is no failure: the site stays closed. */
static int open_site(struct counters *counters, struct site *site, struct error *err)
{
	site->open = fill_site(counters, site, err) == 0;
	if (site->open)
		return 0;
	close_site(counters, site);
	return err->code == (site->thread == ANY ? ENODEV : ESRCH) ? 0 : -1;
}

static void add_sites(struct counters *counters, pid_t thread, const int *cpus, size_t cpu_count)
{
	struct site site = { .thread = thread, .canary = { -1, -1 } };

	memset(site.fds, -1, sizeof(site.fds));
	for (size_t i = 0; i < (cpu_count ?: 1); i++) {
		site.cpu = cpu_count ? cpus[i] : ANY;
		vector_push(&counters->sites, site);
	}
}

static int plan_sites(struct counters *counters, const struct counter_scope *scope,
		      struct error *err)
{
	auto_vector cpu_list possible = { 0 };

	if (scope->thread_count) {
		for (size_t i = 0; i < scope->thread_count; i++)
			add_sites(counters, scope->threads[i], scope->cpus, scope->cpu_count);
	} else if (scope->cpu_count) {
		add_sites(counters, ANY, scope->cpus, scope->cpu_count);
	} else {
		if (machine_possible_cpus(&possible, err) < 0)
			return -1;
		add_sites(counters, ANY, possible.items, possible.size);
	}
	return 0;
}

static void close_sites(struct counters *counters)
{
	vector_for_each(site, &counters->sites)
		close_site(counters, site);
	vector_deinit(&counters->sites);
}

int counters_reopen(struct counters *counters, const struct counter_scope *scope, struct error *err)
{
	bool any_open = false;

	close_sites(counters);
	counters->cgroup_fd = scope->cgroup_fd;
	counters->start_on_exec = scope->start_on_exec;
	counters->max_sample_rate = machine_max_sample_rate();
	if (plan_sites(counters, scope, err) < 0)
		return -1;

	vector_for_each(site, &counters->sites) {
		if (open_site(counters, site, err) < 0)
			return -1;
		any_open |= site->open;
	}
	/* If every site was skipped, the last one has left the reason. */
	return any_open ? 0 : -1;
}

struct counters *counters_new(event_list *events, bool strict)
{
	struct counters *counters = xcalloc(1, sizeof(*counters));

	counters->events = events;
	counters->strict = strict;
	memset(counters->programs, -1, sizeof(counters->programs));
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
	close_sites(counters);
	free(counters);
}

int counters_attach(struct counters *counters, size_t event, int program_fd, struct error *err)
{
	counters->programs[event] = program_fd;
	vector_for_each(site, &counters->sites) {
		if (site->open && attach(counters, site, event, err) < 0)
			return -1;
	}
	return 0;
}

int counters_enable(struct counters *counters, struct error *err)
{
	counters->enabled = true;
	vector_for_each(site, &counters->sites) {
		if (site->open && enable(counters, site, err) < 0)
			return -1;
	}
	return 0;
}

void counters_disable(struct counters *counters)
{
	counters->enabled = false;
	vector_for_each(site, &counters->sites) {
		for (size_t i = 0; site->open && i < counters->events->size; i++)
			ioctl(site->fds[i], PERF_EVENT_IOC_DISABLE, 0);
	}
}

static bool cpu_stayed_online(const struct site *site)
{
	struct {
		uint64_t members, values[2];
	} group;

	return read(site->canary[0], &group, sizeof(group)) == sizeof(group);
}

void counters_follow_cpus(struct counters *counters)
{
	auto_vector cpu_list online = { 0 };
	struct error err;

	vector_for_each(site, &counters->sites) {
		/* A thread's counters go with it, wherever it runs. */
		if (site->thread != ANY)
			return;
		if (site->open && cpu_stayed_online(site))
			continue;
		close_site(counters, site);

		if (!online.size) {
			if (machine_online_cpus(&online, &err) < 0)
				return;
			counters->max_sample_rate = machine_max_sample_rate();
		}
		if (cpu_list_has(&online, site->cpu) && open_site(counters, site, &err) < 0 &&
		    !site->failure_noted) {
			note("CPU %d came online but is not sampled: %s", site->cpu, err.message);
			site->failure_noted = true;
		}
	}
}

struct counter_reading counters_read(const struct counters *counters, size_t event)
{
	struct counter_reading sum = counters->closed[event];

	for (size_t i = 0; i < counters->sites.size; i++)
		add_reading(&sum, counters->sites.items[i].fds[event]);
	return sum;
}
