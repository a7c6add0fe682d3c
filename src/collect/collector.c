#include "collect/collector.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "collect/files.h"
#include "collect/fold.h"
#include "published/publishers.h"

#define DRAIN_INTERVAL_NS (250 * NS_PER_MS)
/* New code wakes us at every sample, and each drain makes all CPUs send their stacks anew. */
#define LEAST_GAP_NS NS_PER_MS
#define FLUSH_TRIES 300

#define MOST_FILE_BYTES (128 << 20)
#define LEAST_AGGREGATE_BYTES (1 << 20)
#define BYTES_PER_CLOSED_FRAME 128

struct collector {
	struct collector_options options;
	struct thread thread;
	int stop_fd;

	/* Held for a drain. Other threads take it only to do as much themselves. */
	pthread_mutex_t lock;
	struct runtimes *runtimes;
	struct files *files;
	struct cgroups cgroups;
	struct aggregate aggregate;
	struct decoder decoder;
	size_t budget; /* for the files, the open segment and the closed one */
	bool ran_low, noted_flush;
	uint64_t without_rules;
	struct counter_reading last_readings[MAX_EVENTS];
	uint64_t start_time_ns, start_monotonic_ns;
	uint64_t time_origin_ns; /* where BPF counts slices from */

	atomic_size_t closed_segment_bytes;
	_Atomic uint64_t shown_samples, shown_lost, shown_without_rules;
};

static size_t closed_frame_bytes(const struct collector *collector)
{
	return (size_t)collector->aggregate.closed_frames * BYTES_PER_CLOSED_FRAME;
}

static void keep_within_budget(struct collector *collector)
{
	size_t bytes = aggregate_bytes(&collector->aggregate);
	size_t others = files_bytes(collector->files) + collector->closed_segment_bytes +
			runtimes_segment_bytes(collector->runtimes) + closed_frame_bytes(collector);

	/* The machine has less for us than the budget says. */
	if (alloc_ran_low() && !take_leaving(collector->ran_low, true))
		collector->budget = MIN(collector->budget, (bytes + others) / 2);

	size_t left = collector->budget - MIN(collector->budget, others);
	size_t limit = MAX(MAX(left, collector->budget / 4), LEAST_AGGREGATE_BYTES);

	/* Down to half, so that it takes no more than a constant time for each sample. */
	if (bytes > limit)
		aggregate_fold(&collector->aggregate, limit / 2);
}

static void show_progress(struct collector *collector)
{
	struct event_totals sum = { 0 };

	for (size_t i = 0; i < collector->options.events->size; i++)
		event_totals_add(&sum, &collector->aggregate.events[i]);
	collector->shown_lost = event_totals_lost(&sum);
	collector->shown_samples = sum.taken - event_totals_lost(&sum);
	collector->shown_without_rules = collector->without_rules;
}

static void drain(struct collector *collector)
{
	kernel_code_refresh(collector->options.kernel);

	struct buffer buffer = sampler_drain(collector->options.sampler);

	files_begin_drain(collector->files, &buffer, &collector->decoder);
	collector->without_rules += decode_buffer(&collector->decoder, &buffer);
	sampler_release(&buffer);
	sampler_want_runtimes(collector->options.sampler, runtimes_claimed(collector->runtimes));
	files_end_drain(collector->files, &collector->aggregate,
			closed_frame_bytes(collector) < collector->budget / 2);
	keep_within_budget(collector);
	show_progress(collector);
}

/* Returns false when it is time to stop. */
static bool wait_until(const struct collector *collector, uint64_t deadline_ns, bool or_woken)
{
	struct pollfd fds[] = {
		{ .fd = collector->stop_fd, .events = POLLIN },
		{ .fd = sampler_wakeup_fd(collector->options.sampler), .events = POLLIN },
	};
	uint64_t now_ns = monotonic_ns();
	struct timespec wait = timespec_of(MAX(deadline_ns, now_ns) - now_ns);

	ppoll(fds, or_woken ? 2 : 1, &wait, NULL);
	return !fds[0].revents;
}

static void *collect(void *context)
{
	struct collector *collector = context;
	uint64_t last_ns = 0, next_ns = monotonic_ns() + DRAIN_INTERVAL_NS;

	while (wait_until(collector, next_ns, true) &&
	       (monotonic_ns() >= last_ns + LEAST_GAP_NS ||
		wait_until(collector, last_ns + LEAST_GAP_NS, false))) {
		last_ns = monotonic_ns();
		pthread_mutex_lock(&collector->lock);
		drain(collector);
		if (last_ns >= next_ns) {
			next_ns = last_ns + DRAIN_INTERVAL_NS;
			counters_follow_cpus(collector->options.counters);
		}
		pthread_mutex_unlock(&collector->lock);
	}
	return NULL;
}

struct collector *collector_start(const struct collector_options *options)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));
	struct files_options files = { .sampler = options->sampler, .listener = options->listener };

	collector->options = *options;
	collector->budget = sampler_heap_budget(options->sampler);
	collector->runtimes = files.runtimes =
		runtimes_new(sampler_runtime_tables(options->sampler));
	files.budget = MIN(collector->budget / 2, MOST_FILE_BYTES);
	vector_for_each(event, options->events)
		files.use_unwind_data |= event->call_graph == CALL_GRAPH_AUTO;
	if (files.use_unwind_data)
		runtimes_allow_claims(collector->runtimes);
	collector->files = files_new(&files);
	pthread_mutex_init(&collector->lock, NULL);
	cgroups_init(&collector->cgroups);
	aggregate_init(&collector->aggregate);
	collector->decoder = (struct decoder){ .events = options->events,
					       .kernel = options->kernel,
					       .runtimes = collector->runtimes,
					       .publishers = publishers_new(options->sampler),
					       .cgroups = &collector->cgroups,
					       .aggregate = &collector->aggregate };
	/* Our own programs are loaded by now, and may be sampled. */
	kernel_code_refresh(options->kernel);

	collector->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (collector->stop_fd < 0 || !thread_start_helper(&collector->thread, collect, collector))
		collector_free(take(collector));
	return collector;
}

static void stop_thread(struct collector *collector)
{
	eventfd_write(collector->stop_fd, 1);
	thread_join(&collector->thread);
	publishers_stop(collector->decoder.publishers);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	stop_thread(collector);
	publishers_free(collector->decoder.publishers);
	files_free(collector->files);
	runtimes_free(collector->runtimes);
	aggregate_deinit(&collector->aggregate);
	cgroups_deinit(&collector->cgroups);
	cleanup_fd(&collector->stop_fd);
	pthread_mutex_destroy(&collector->lock);
	free(collector);
}

static void start_slices(struct collector *collector)
{
	uint64_t quantum_ns = collector->options.quantum_ns;
	uint64_t elapsed_ns = collector->start_monotonic_ns - collector->time_origin_ns;

	collector->aggregate.slicing.quantum_ns = quantum_ns;
	collector->decoder.first_slice =
		quantum_ns ? (elapsed_ns + quantum_ns / 2) / quantum_ns : 0;
}

static int enable(struct collector *collector, struct error *err)
{
	struct sampler *sampler = collector->options.sampler;

	collector->start_time_ns = clock_ns(CLOCK_REALTIME);
	collector->time_origin_ns = collector->start_monotonic_ns = monotonic_ns();
	sampler_set_time_origin(sampler, collector->time_origin_ns);
	start_slices(collector);
	if (sampler_flush_off_cpu(sampler, FLUSH_FIRST, collector->start_monotonic_ns, err) < 0 ||
	    counters_enable(collector->options.counters, err) < 0)
		return -1;
	sampler_trace(sampler, true);
	return 0;
}

int collector_enable(struct collector *collector, struct error *err)
{
	pthread_mutex_lock(&collector->lock);

	int result = enable(collector, err);

	pthread_mutex_unlock(&collector->lock);
	return result;
}

/* Each try finds at most one more chunk without rules in each thread's stack. */
static void flush_off_cpu(struct collector *collector, uint64_t until_ns)
{
	struct error err;
	int left, tries = 0;

	while ((left = sampler_flush_off_cpu(collector->options.sampler,
					     ++tries < FLUSH_TRIES ? FLUSH_TRY : FLUSH_LAST_TRY,
					     until_ns, &err)) > 0)
		drain(collector);
	if (left < 0 && !take_leaving(collector->noted_flush, true))
		note("%s. The time of threads that are still blocked is missing, and counted as one "
		     "lost sample each time",
		     err.message);
}

/* Takes in all samples up to `end_ns`. */
static void finish_span(struct collector *collector, uint64_t end_ns, bool stop)
{
	if (stop)
		counters_disable(collector->options.counters);
	flush_off_cpu(collector, end_ns);
	if (stop)
		sampler_trace(collector->options.sampler, false);
	drain(collector);
}

/* What has been counted since the last call. */
static void read_counters(struct collector *collector, struct counter_reading *readings)
{
	for (size_t i = 0; i < collector->options.events->size; i++) {
		struct counter_reading now = counters_read(collector->options.counters, i);
		const struct counter_reading *last = &collector->last_readings[i];

		readings[i] = now;
		readings[i].value -= last->value;
		readings[i].enabled_ns -= last->enabled_ns;
		readings[i].running_ns -= last->running_ns;
		readings[i].throttled -= last->throttled;
		collector->last_readings[i] = now;
	}
}

void collector_catch_up(struct collector *collector)
{
	pthread_mutex_lock(&collector->lock);
	drain(collector);
	pthread_mutex_unlock(&collector->lock);
}

void collector_discard(struct collector *collector)
{
	pthread_mutex_lock(&collector->lock);
	finish_span(collector, monotonic_ns(), true);
	aggregate_restart(&collector->aggregate);
	read_counters(collector, (struct counter_reading[MAX_EVENTS]){ 0 });
	show_progress(collector);
	pthread_mutex_unlock(&collector->lock);
}

struct collector_progress collector_progress(struct collector *collector)
{
	return (struct collector_progress){ collector->shown_samples, collector->shown_lost,
					    collector->shown_without_rules };
}

static struct segment *close_segment(struct collector *collector, uint64_t end_ns, bool is_last)
{
	struct segment *segment = xmalloc(sizeof(*segment));

	collector->closed_segment_bytes = aggregate_bytes(&collector->aggregate);
	*segment = (struct segment){ .aggregate = collector->aggregate,
				     .files = files_list(collector->files),
				     .codes = runtimes_end_segment(collector->runtimes),
				     .kernel_mark = kernel_code_mark(collector->options.kernel),
				     .is_last = is_last,
				     .start_time_ns = collector->start_time_ns,
				     .duration_ns = end_ns - collector->start_monotonic_ns };
	aggregate_close(&segment->aggregate);
	read_counters(collector, segment->readings);

	aggregate_init(&collector->aggregate);
	cgroups_trim(&collector->cgroups);
	collector->start_time_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - end_ns);
	collector->start_monotonic_ns = end_ns;
	start_slices(collector);
	return segment;
}

void collector_cut(struct collector *collector, bool is_last,
		   void (*hand_over)(void *context, struct segment *segment), void *context)
{
	if (is_last)
		stop_thread(collector);
	pthread_mutex_lock(&collector->lock);

	uint64_t end_ns = monotonic_ns();

	finish_span(collector, end_ns, is_last);
	hand_over(context, close_segment(collector, end_ns, is_last));
	pthread_mutex_unlock(&collector->lock);
}

void collector_release_segment(struct collector *collector)
{
	collector->closed_segment_bytes = 0;
}
