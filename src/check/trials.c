#include "check/trials.h"

#include <errno.h>

#include "base/clock.h"
#include "recorder/recorder.h"

#define PATIENCE_NS (5 * NS_PER_SECOND)
#define STEP_NS (10 * NS_PER_MS)

static int parse(const char *event, unsigned frequency, event_list *events, struct error *err)
{
	return event_list_parse(
		events, event,
		&(struct event_defaults){ .frequency = frequency, .max_stack = DEFAULT_MAX_STACK },
		err);
}

static void spin(uint64_t ns)
{
	for (uint64_t end = monotonic_ns() + ns; monotonic_ns() < end;)
		;
}

int trial_sample(const char *event, unsigned frequency, struct error *err)
{
	pid_t self = getpid();
	const struct target_options options = { .pids = { .items = &self, .size = 1 } };
	auto_events event_list events = { 0 };
	auto_free(targets) struct targets *targets = NULL;
	auto_free(recorder) struct recorder *recorder = NULL;

	if (parse(event, frequency, &events, err) < 0 ||
	    targets_open(&options, &targets, err) < 0 ||
	    recorder_open(&(struct recorder_options){ 0 }, &events, targets, &recorder, err) < 0 ||
	    recorder_start(recorder, err) < 0)
		return -1;
	for (uint64_t end = monotonic_ns() + PATIENCE_NS; monotonic_ns() < end;) {
		spin(STEP_NS);
		recorder_run(recorder, monotonic_ns() + STEP_NS, -1);
		if (recorder_progress(recorder).samples)
			return 0;
	}
	return error_set(err, ETIME,
			 "the programs load, but %s gave no sample: see dmesg, and whether a "
			 "hypervisor or sandbox withholds its interrupts",
			 event);
}

/* In user mode and on ourselves, which most machines allow to any user. */
int trial_cycles(struct error *err)
{
	pid_t self = getpid();
	const struct counter_scope scope = { .threads = &self, .thread_count = 1, .cgroup_fd = -1 };
	auto_events event_list events = { 0 };
	auto_free(counters) struct counters *counters = NULL;

	if (parse("cycles:uP", 1, &events, err) < 0 ||
	    counters_open(&events, &scope, false, &counters, err) < 0)
		return -1;
	return event_is_clock(&events.items[0]) ? TRIAL_NO_PMU
						: (int)events.items[0].attr.precise_ip;
}

int trial_tracepoints(struct error *err)
{
	auto_events event_list events = { 0 };

	return parse("sched:sched_switch", 1, &events, err);
}
