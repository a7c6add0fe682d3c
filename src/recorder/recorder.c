#include "recorder/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "collect/collector.h"
#include "recorder/advice.h"
#include "sandbox/sandbox.h"
#include "settings.h"
#include "source/live.h"
#include "symbolize/symbolizer.h"

_Static_assert(MAX_STACK_LIMIT == MAX_USER_FRAMES, "--max-stack must be what the walker can do");

/* Running programs all lack rules at once, so the first are loaded before the clock starts. */
#define WARM_UP_STEP_NS (10 * NS_PER_MS)
#define WARM_UP_STEPS 10
#define WALKER_LOAD_STEPS 500

/* While we wait for a CPU, short-lived processes take their files away and the buffers fill. */
#define COLLECTOR_NICE (-10)

/* If memory runs out, this is what is left for folding the samples and writing them. */
#define RESERVE_BYTES (16 << 20)
#define LEAST_MAPPED_BLOCK (128 << 10)

struct recorder {
	event_list *events;
	struct targets *targets;
	bool source_lines;
	uint64_t quantum_ns;
	struct probe_plan *probes; /* or NULL */
	struct live_heap live;
	struct counters *counters;
	struct sampler *sampler;
	struct kernel_code *kernel;
	struct collector *collector;
	struct symbolizer *symbolizer;

	struct advice advice;
	struct profile_cpu_time last_cpu_time;
	int nice_before;
};

/* A walker that is loaded only once its runtime has been sampled misses the first stacks. */
static uint32_t expected_runtimes(const struct recorder_options *options,
				  const struct target_filter *filter)
{
	uint32_t runtimes = options->program ? runtimes_expected(options->program, 0) : 0;

	for (size_t i = 0; i < filter->pid_count; i++)
		runtimes |= runtimes_expected(NULL, filter->pids[i]);
	for (size_t i = 0; i < filter->tid_count; i++)
		runtimes |= runtimes_expected(NULL, filter->tids[i]);
	return runtimes;
}

int recorder_open(const struct recorder_options *options, event_list *events,
		  struct targets *targets, struct recorder **ret, struct error *err)
{
	auto_free(recorder) struct recorder *recorder = xmalloc(sizeof(*recorder));
	struct target_filter filter;
	struct sampler_options sampler_options = { .events = events,
						   .filter = &filter,
						   .sampled_cpus = targets_cpu_count(targets),
						   .max_memory = options->max_memory,
						   .cmdline = options->cmdline,
						   .quantum_ns = options->quantum_ns,
						   .keep_idle = options->idle };

	*recorder = (struct recorder){ .events = events,
				       .targets = targets,
				       .quantum_ns = options->quantum_ns,
				       .source_lines = options->source_lines };
	/* Left to itself, glibc keeps what one stage has freed, and the next cannot reuse it. */
	mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BLOCK);
	sandbox_start();
	if (sampler_check_machine(err) < 0 ||
	    sources_plan(events, &options->sources, targets, &recorder->probes, err) < 0 ||
	    targets_open_counters(targets, events, options->strict, &recorder->counters, &filter,
				  err) < 0)
		return -1;
	recorder->kernel = kernel_code_new();
	sampler_options.probes = recorder->probes;
	sampler_options.runtimes = expected_runtimes(options, &filter);
	if (sampler_load(&sampler_options, &recorder->sampler, err) < 0)
		return -1;
	for (size_t i = 0; i < events->size; i++) {
		if (events->items[i].hook == HOOK_OVERFLOW &&
		    counters_attach(recorder->counters, i, sampler_program_fd(recorder->sampler, i),
				    err) < 0)
			return -1;
	}
	advise_before_sampling(events);
	*ret = take(recorder);
	return 0;
}

static void free_kernel_side(struct recorder *recorder)
{
	counters_free(take(recorder->counters));
	sampler_free(take(recorder->sampler));
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	collector_free(recorder->collector);
	free_kernel_side(recorder);
	symbolizer_free(recorder->symbolizer);
	kernel_code_free(recorder->kernel);
	probe_plan_free(recorder->probes);
	live_heap_deinit(&recorder->live);
	free(recorder);
}

enum recorder_pause recorder_run(struct recorder *recorder, uint64_t deadline_ns, int wake_fd)
{
	struct targets *targets = recorder->targets;
	struct pollfd fds[] = { { .fd = wake_fd, .events = POLLIN },
				{ .fd = targets_exit_fd(targets), .events = POLLIN } };
	uint64_t now = monotonic_ns();

	/* Even if the deadline has passed, look for signals and exits first. */
	do {
		struct timespec wait = timespec_of(MAX(deadline_ns, now) - now);

		if (ppoll(fds, ARRAY_SIZE(fds), &wait, NULL) <= 0)
			continue;
		if (fds[0].revents)
			return RECORDER_WOKEN;
		if (fds[1].revents && targets_exited(targets))
			return RECORDER_TARGETS_EXITED;
	} while ((now = monotonic_ns()) < deadline_ns);
	return RECORDER_DEADLINE;
}

/* What has been used since the last call. */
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
	uint64_t without_rules = 0;
	bool goes_on = true;

	if (collector_enable(recorder->collector, err) < 0)
		return -1;
	for (int step = 1; goes_on; step++) {
		if (recorder_run(recorder, monotonic_ns() + WARM_UP_STEP_NS, -1) !=
		    RECORDER_DEADLINE)
			return 0;

		uint64_t before = without_rules;

		/* A JIT's code wakes nobody, and may need a walker. */
		collector_catch_up(recorder->collector);
		without_rules = collector_progress(recorder->collector).without_rules;
		goes_on = (step < WARM_UP_STEPS && without_rules != before) ||
			  (step < WALKER_LOAD_STEPS && sampler_is_loading(recorder->sampler));
	}
	collector_discard(recorder->collector);
	/* The stacks of the blocks so far have gone with the samples. */
	probe_hooks_sweep_blocks(sampler_probes(recorder->sampler), true, &recorder->live.blocks);
	recorder->live.blocks.size = 0;
	return 0;
}

static int start_threads(struct recorder *recorder, struct error *err)
{
	recorder->symbolizer = symbolizer_start(&(struct symbolizer_options){
		recorder->events, recorder->kernel, recorder->source_lines });
	if (recorder->symbolizer)
		recorder->collector = collector_start(&(struct collector_options){
			recorder->events, recorder->sampler, recorder->counters, recorder->kernel,
			symbolizer_listener(recorder->symbolizer), recorder->quantum_ns });
	if (!recorder->collector)
		return error_set(err, EAGAIN,
				 "cannot start a thread: raise the limits on processes, open files "
				 "or memory (ulimit -a)");
	alloc_keep_reserve(RESERVE_BYTES);
	return 0;
}

int recorder_start(struct recorder *recorder, struct error *err)
{
	/* The threads inherit it. This one holds up the collector while it cuts, so it keeps it. */
	recorder->nice_before = getpriority(PRIO_PROCESS, 0);
	if (!recorder->nice_before)
		setpriority(PRIO_PROCESS, 0, COLLECTOR_NICE);

	if (targets_renew_counters(recorder->targets, err) < 0 ||
	    start_threads(recorder, err) < 0 ||
	    (targets_already_running(recorder->targets) && warm_up(recorder, err) < 0))
		return -1;
	read_cpu_time(recorder);
	if (collector_enable(recorder->collector, err) < 0)
		return -1;
	return targets_start(recorder->targets, err);
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	struct collector_progress progress = collector_progress(recorder->collector);

	return (struct recorder_progress){ .samples = progress.samples, .lost = progress.lost };
}

struct handover {
	struct recorder *recorder;
	struct profile_cpu_time cpu_time;
};

static void hand_over(void *context, struct segment *segment)
{
	struct handover *handover = context;

	/* The profile takes their place in memory. */
	if (segment->is_last)
		free_kernel_side(handover->recorder);
	segment->cpu_time = handover->cpu_time;
	symbolizer_add_segment(handover->recorder->symbolizer, segment);
}

static struct profile *cut(struct recorder *recorder, bool is_last)
{
	probe_hooks_sweep_calls(sampler_probes(recorder->sampler));
	probe_hooks_sweep_blocks(sampler_probes(recorder->sampler), false, &recorder->live.blocks);
	collector_cut(recorder->collector, is_last, hand_over,
		      &(struct handover){ recorder, read_cpu_time(recorder) });
	if (is_last) {
		collector_free(take(recorder->collector));
		setpriority(PRIO_PROCESS, 0, recorder->nice_before);
	}

	struct profile *profile = symbolizer_wait(recorder->symbolizer);

	if (!is_last)
		collector_release_segment(recorder->collector);
	if (recorder->probes && recorder->probes->settings.live_event)
		profile = live_heap_settle(&recorder->live, profile,
					   recorder->probes->settings.live_event - 1);
	advise_on_profile(&recorder->advice, profile, recorder->events,
			  kernel_code_hidden(recorder->kernel));
	return profile;
}

struct profile *recorder_cut(struct recorder *recorder)
{
	return cut(recorder, false);
}

struct profile *recorder_finish(struct recorder *recorder)
{
	return cut(recorder, true);
}
