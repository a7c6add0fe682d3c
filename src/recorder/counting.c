#include "recorder/counting.h"

#include <poll.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/builder.h"

/* How soon a CPU that comes online is counted. */
#define CPU_CHECK_NS (250 * NS_PER_MS)

struct reading {
	uint64_t monotonic_ns, date_ns;
	struct profile_cpu_time cpu_time;
	struct counter_reading counters[MAX_EVENTS];
};

struct counting {
	const event_list *events;
	struct targets *targets;
	struct counters *counters;
	struct reading last;
};

static struct reading read_clocks(struct targets *targets)
{
	struct reading now = { .cpu_time = targets_cpu_time(targets) };

	now.monotonic_ns = monotonic_ns();
	now.date_ns = clock_ns(CLOCK_REALTIME);
	return now;
}

int counting_start(event_list *events, struct targets *targets, struct counting **ret,
		   struct error *err)
{
	auto_free(counting) struct counting *counting = xmalloc(sizeof(*counting));

	*counting = (struct counting){ .events = events, .targets = targets };
	if (targets_open_exact_counters(targets, events, &counting->counters, err) < 0)
		return -1;
	counting->last = read_clocks(targets);
	if (counters_enable(counting->counters, err) < 0 || targets_start(targets, err) < 0)
		return -1;
	*ret = take(counting);
	return 0;
}

void counting_free(struct counting *counting)
{
	if (counting)
		counters_free(counting->counters);
	free(counting);
}

enum recorder_pause counting_run(struct counting *counting, uint64_t deadline_ns, int wake_fd)
{
	struct pollfd fds[] = { { .fd = wake_fd, .events = POLLIN },
				{ .fd = targets_exit_fd(counting->targets), .events = POLLIN } };

	for (uint64_t now = monotonic_ns(); now < deadline_ns; now = monotonic_ns()) {
		struct timespec wait = { .tv_nsec = MIN(deadline_ns - now, CPU_CHECK_NS) };

		ppoll(fds, ARRAY_SIZE(fds), &wait, NULL);
		if (fds[0].revents)
			return RECORDER_WOKEN;
		if (fds[1].revents && targets_exited(counting->targets))
			return RECORDER_TARGETS_EXITED;
		counters_follow_cpus(counting->counters);
	}
	return RECORDER_DEADLINE;
}

static void add_event(struct profile_builder *builder, const struct event *event,
		      const struct counter_reading *last, const struct counter_reading *now)
{
	profile_builder_event(builder,
			      &(struct profile_event_info){
				      .name = event->name,
				      .requested = event->requested,
				      .desc = event_describe(event),
				      .unit = event->unit,
				      .scale = event->unit || event->scale != 1 ? event->scale : 0,
				      .unsupported = event->unsupported,
				      .count = now->value - last->value,
				      .enabled_ns = now->enabled_ns - last->enabled_ns,
				      .running_ns = now->running_ns - last->running_ns,
			      });
}

struct profile *counting_cut(struct counting *counting)
{
	struct profile_builder *builder = profile_builder_new();
	struct reading now = read_clocks(counting->targets), *last = &counting->last;

	for (size_t i = 0; i < counting->events->size; i++) {
		now.counters[i] = counters_read(counting->counters, i);
		add_event(builder, &counting->events->items[i], &last->counters[i],
			  &now.counters[i]);
	}
	profile_builder_set_time(builder, last->date_ns, now.monotonic_ns - last->monotonic_ns);
	profile_builder_set_cpu_time(
		builder, (struct profile_cpu_time){
				 .known = last->cpu_time.known && now.cpu_time.known,
				 .user_ns = now.cpu_time.user_ns - last->cpu_time.user_ns,
				 .system_ns = now.cpu_time.system_ns - last->cpu_time.system_ns });
	*last = now;
	return profile_builder_finish(builder);
}
