#include "recorder/recorder.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "collect/decoder.h"
#include "recorder/advice.h"
#include "settings.h"
#include "symbolize/assemble.h"

_Static_assert(MAX_STACK_LIMIT == MAX_USER_FRAMES, "--max-stack must be what the walker can do");

#define DRAIN_INTERVAL_NS (250 * NS_PER_MS)
#define SWEEP_TRIES 300
#define DEFAULT_FILE_BUDGET (128 << 20)

/* Running programs all miss at once, so their first rules are loaded before the clock starts. */
#define WARM_UP_STEP_NS (10 * NS_PER_MS)
#define WARM_UP_STEPS 10

/* While we wait for a CPU, short-lived processes take their files away and the buffers fill. */
#define LOADER_NICE (-10)

struct recorder {
	event_list *events;
	struct targets *targets;
	struct counters *counters;
	struct sampler *sampler;

	struct cgroups cgroups;
	struct tally tally;
	struct intake intake;
	struct namer namer;
	struct advice advice;
	bool source_lines;

	struct counter_reading last_readings[MAX_EVENTS];
	struct profile_cpu_time last_cpu_time;
	uint64_t start_time_ns, start_monotonic_ns;
	uint64_t next_drain_ns;
	size_t misses;
	int nice_before;
};

static void start_namer(struct recorder *recorder)
{
	recorder->namer = (struct namer){ .files = recorder->intake.files,
					  .kernel = recorder->intake.kernel,
					  .jit = recorder->intake.jit,
					  .tally = &recorder->tally,
					  .builder = profile_builder_new(),
					  .source_lines = recorder->source_lines };
}

static void connect_stages(struct recorder *recorder, const struct recorder_options *options)
{
	bool use_unwind_data = false;

	vector_for_each(event, recorder->events)
		use_unwind_data |= event->call_graph == CALL_GRAPH_AUTO;
	recorder->intake = (struct intake){
		.events = recorder->events,
		.files = files_new(recorder->sampler, use_unwind_data,
				   options->max_memory ?: DEFAULT_FILE_BUDGET),
		.kernel = recorder->intake.kernel,
		.jit = jit_new(),
		.cgroups = &recorder->cgroups,
		.tally = &recorder->tally,
	};
	recorder->source_lines = options->source_lines;
	start_namer(recorder);
}

static void *read_kernel_symbols(void *kernel)
{
	kernel_code_read_ahead(kernel);
	return NULL;
}

/* These two are most of a short run, and take about as long as each other. */
static int load_beside_kernel_symbols(struct recorder *recorder,
				      const struct sampler_options *options, struct error *err)
{
	bool samples_kernel = false;
	struct thread reader = { 0 };

	vector_for_each(event, recorder->events)
		samples_kernel |= !event->drop_kernel;
	recorder->intake.kernel = kernel_code_new();
	if (samples_kernel)
		thread_start_helper(&reader, read_kernel_symbols, recorder->intake.kernel);

	int result = sampler_load(options, &recorder->sampler, err);

	thread_join(&reader);
	/* Our own programs are loaded by now, and may be sampled. */
	kernel_code_refresh(recorder->intake.kernel);
	return result;
}

int recorder_open(const struct recorder_options *options, event_list *events,
		  struct targets *targets, struct recorder **ret, struct error *err)
{
	auto_free(recorder) struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	struct target_filter filter;
	const struct sampler_options sampler_options = { .events = events,
							 .filter = &filter,
							 .sampled_cpus = targets_cpu_count(targets),
							 .max_memory = options->max_memory,
							 .keep_idle = options->idle };

	recorder->events = events;
	recorder->targets = targets;
	cgroups_init(&recorder->cgroups);
	tally_init(&recorder->tally);
	if (sampler_check_machine(err) < 0 ||
	    targets_open_counters(targets, events, options->strict, &recorder->counters, &filter,
				  err) < 0 ||
	    load_beside_kernel_symbols(recorder, &sampler_options, err) < 0)
		return -1;
	for (size_t i = 0; i < events->size; i++) {
		if (events->items[i].hook == HOOK_OVERFLOW &&
		    counters_attach(recorder->counters, i, sampler_program_fd(recorder->sampler, i),
				    err) < 0)
			return -1;
	}
	connect_stages(recorder, options);
	advise_before_sampling(events);
	*ret = take(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	counters_free(recorder->counters);
	profile_builder_free(recorder->namer.builder);
	namer_deinit(&recorder->namer);
	files_free(recorder->intake.files);
	kernel_code_free(recorder->intake.kernel);
	jit_free(recorder->intake.jit);
	tally_deinit(&recorder->tally);
	cgroups_deinit(&recorder->cgroups);
	sampler_free(recorder->sampler);
	free(recorder);
}

static void drain(struct recorder *recorder)
{
	struct buffer buffer = sampler_drain(recorder->sampler);

	recorder->misses += intake_buffer(&recorder->intake, &buffer);
	sampler_release(&buffer);
	if (files_any_retired(recorder->intake.files))
		namer_name_retired(&recorder->namer);
	files_tidy(recorder->intake.files);
}

enum recorder_pause recorder_run(struct recorder *recorder, uint64_t deadline_ns, int wake_fd)
{
	struct pollfd fds[] = { { .fd = sampler_doorbell_fd(recorder->sampler), .events = POLLIN },
				{ .fd = targets_exit_fd(recorder->targets), .events = POLLIN },
				{ .fd = wake_fd, .events = POLLIN } };

	for (uint64_t now = monotonic_ns(); now < deadline_ns; now = monotonic_ns()) {
		if (now >= recorder->next_drain_ns) {
			recorder->next_drain_ns = now + DRAIN_INTERVAL_NS;
			drain(recorder);
			counters_follow_cpus(recorder->counters);
			now = monotonic_ns();
		}

		/* Even if the next drain is due already, look for signals and exits first. */
		uint64_t wait_ns = MAX(MIN(deadline_ns, recorder->next_drain_ns), now) - now;
		struct timespec wait = timespec_of(wait_ns);

		if (ppoll(fds, ARRAY_SIZE(fds), &wait, NULL) <= 0)
			continue;
		if (fds[2].revents)
			return RECORDER_WOKEN;
		if (fds[1].revents && targets_exited(recorder->targets))
			return RECORDER_TARGETS_EXITED;
		if (fds[0].revents && wait_ns)
			drain(recorder);
	}
	return RECORDER_DEADLINE;
}

/* Each try finds at most one more chunk without rules in each thread's stack. */
static void count_open_blocks(struct recorder *recorder, uint64_t until_ns)
{
	for (int tries = 1; sampler_sweep(
		     recorder->sampler, tries < SWEEP_TRIES ? SWEEP_TRY : SWEEP_LAST_TRY, until_ns);
	     tries++)
		drain(recorder);
}

static void stop_sampling(struct recorder *recorder)
{
	sampler_trace(recorder->sampler, false);
	counters_disable(recorder->counters);
	drain(recorder);
}

static int start_sampling(struct recorder *recorder, struct error *err)
{
	recorder->start_time_ns = clock_ns(CLOCK_REALTIME);
	recorder->start_monotonic_ns = monotonic_ns();
	recorder->next_drain_ns = recorder->start_monotonic_ns + DRAIN_INTERVAL_NS;
	if (counters_enable(recorder->counters, err) < 0)
		return -1;
	sampler_sweep(recorder->sampler, SWEEP_FIRST, recorder->start_monotonic_ns);
	sampler_trace(recorder->sampler, true);
	return 0;
}

/* What has been counted since the last call. */
static void read_counters(struct recorder *recorder, struct counter_reading *readings)
{
	for (size_t i = 0; i < recorder->events->size; i++) {
		struct counter_reading now = counters_read(recorder->counters, i);
		const struct counter_reading *last = &recorder->last_readings[i];

		readings[i] = now;
		readings[i].value -= last->value;
		readings[i].enabled_ns -= last->enabled_ns;
		readings[i].running_ns -= last->running_ns;
		readings[i].throttled -= last->throttled;
		recorder->last_readings[i] = now;
	}
}

/* Likewise. */
static struct profile_cpu_time read_cpu_time(struct recorder *recorder)
{
	struct profile_cpu_time last = recorder->last_cpu_time,
				now = targets_cpu_time(recorder->targets);

	recorder->last_cpu_time = now;
	if (!last.known || !now.known)
		return (struct profile_cpu_time){ 0 };
	return (struct profile_cpu_time){ .known = true,
					  .user_ns = now.user_ns - MIN(last.user_ns, now.user_ns),
					  .system_ns = now.system_ns -
						       MIN(last.system_ns, now.system_ns) };
}

/* Targets that exit meanwhile keep what was sampled of them, as there will be nothing else. */
static int warm_up(struct recorder *recorder, struct error *err)
{
	if (start_sampling(recorder, err) < 0)
		return -1;
	for (int step = 0; step < WARM_UP_STEPS && (!step || recorder->misses); step++) {
		recorder->misses = 0;
		if (recorder_run(recorder, monotonic_ns() + WARM_UP_STEP_NS, -1) !=
		    RECORDER_DEADLINE)
			return 0;
	}
	count_open_blocks(recorder, monotonic_ns());
	stop_sampling(recorder);
	tally_restart(&recorder->tally);
	read_counters(recorder, (struct counter_reading[MAX_EVENTS]){ 0 });
	return 0;
}

int recorder_start(struct recorder *recorder, struct error *err)
{
	recorder->nice_before = getpriority(PRIO_PROCESS, 0);
	if (!recorder->nice_before)
		setpriority(PRIO_PROCESS, 0, LOADER_NICE);

	if (targets_renew_counters(recorder->targets, err) < 0 ||
	    (targets_already_running(recorder->targets) && warm_up(recorder, err) < 0))
		return -1;
	read_cpu_time(recorder);
	if (start_sampling(recorder, err) < 0)
		return -1;
	return targets_start(recorder->targets, err);
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	struct event_totals sum = { 0 };

	for (size_t i = 0; i < recorder->events->size; i++)
		event_totals_add(&sum, &recorder->tally.events[i]);

	uint64_t lost = event_totals_lost(&sum);

	return (struct recorder_progress){ .samples = sum.taken - lost, .lost = lost };
}

/* The profile of all that was drained. The next one starts where this one ends. */
static struct profile *close_interval(struct recorder *recorder, uint64_t end_ns)
{
	struct counter_reading readings[MAX_EVENTS];

	profile_builder_set_time(recorder->namer.builder, recorder->start_time_ns,
				 end_ns - recorder->start_monotonic_ns);
	recorder->start_time_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - end_ns);
	recorder->start_monotonic_ns = end_ns;
	read_counters(recorder, readings);
	jit_settle(recorder->intake.jit);
	profile_builder_set_cpu_time(recorder->namer.builder, read_cpu_time(recorder));
	assemble_profile(&recorder->namer, recorder->events, readings);
	tally_deinit(&recorder->tally);

	struct profile *profile = profile_builder_finish(take(recorder->namer.builder));

	advise_on_profile(&recorder->advice, profile, recorder->events,
			  kernel_code_hidden(recorder->intake.kernel));
	return profile;
}

struct profile *recorder_cut(struct recorder *recorder)
{
	uint64_t end_ns = monotonic_ns();

	count_open_blocks(recorder, end_ns);
	drain(recorder);

	struct profile *profile = close_interval(recorder, end_ns);

	tally_init(&recorder->tally);
	namer_deinit(&recorder->namer);
	start_namer(recorder);
	kernel_code_forget_unloaded(recorder->intake.kernel);
	cgroups_trim(&recorder->cgroups);
	return profile;
}

struct profile *recorder_finish(struct recorder *recorder)
{
	uint64_t end_ns = monotonic_ns();

	counters_disable(recorder->counters);
	count_open_blocks(recorder, end_ns);
	stop_sampling(recorder);
	setpriority(PRIO_PROCESS, 0, recorder->nice_before);
	return close_interval(recorder, end_ns);
}
