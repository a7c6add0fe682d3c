#include "published/publishers.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/search.h"
#include "base/task_stat.h"
#include "base/thread.h"
#include "published/go_labels.h"
#include "published/inspect.h"

/* A program mostly publishes as it starts, so the time between looks grows with its age. */
#define FIRST_GAP_NS (16 * NS_PER_MS)
#define LONGEST_GAP_NS NS_PER_SECOND
#define OLD_NS (60 * NS_PER_SECOND)
#define FIRST_GAP_OF_OLD_NS (16 * NS_PER_SECOND)
#define LONGEST_SEARCH_GAP_NS (64 * NS_PER_SECOND)
/* Its last samples may still be in a buffer. */
#define LINGER_NS (2 * NS_PER_SECOND)
#define IDLE_NS (64 * NS_PER_SECOND)
#define MOST_PROCESSES 16384
#define INSPECTOR_NICE (-5)
/* Past a burst, looking takes no more than this part of a CPU, however many processes there are. */
#define TIME_PER_CPU_TIME 25
#define BURST_NS (2 * NS_PER_SECOND)

struct watched {
	pid_t pid;
	/* Under the lock. */
	bool was_sampled; /* since the last look */
	struct process_context *context;
	uint64_t context_stack_start;

	/* The thread's own. */
	struct inspection_state state;
	bool is_listed; /* in BPF's map */
	uint64_t born_ns, due_ns, search_ns, last_look_ns, gone_ns;
};

typedef VECTOR(struct watched *) watched_list;

struct publishers {
	struct sampler *sampler;
	struct thread thread;
	bool noted_go, noted_symbol, noted_full;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	watched_list processes; /* by pid */
	bool stopping, has_ended;
};

struct publishers *publishers_new(struct sampler *sampler)
{
	struct publishers *publishers = xmalloc(sizeof(*publishers));
	pthread_condattr_t attributes;

	*publishers = (struct publishers){ .sampler = sampler, .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&publishers->changed, &attributes);
	return publishers;
}

static void watched_free(struct watched *process)
{
	process_context_free(process->context);
	free(process);
}

static bool has_labels(const struct label_source *source)
{
	return source->go.current || source->has_process_context;
}

/* Takes the context, if there is a new one. */
static void publish(struct publishers *publishers, struct watched *process,
		    struct process_context *context)
{
	const struct label_source *source = &process->state.source;

	pthread_mutex_lock(&publishers->lock);
	if (context) {
		process_context_free(take_leaving(process->context, context));
		process->context_stack_start = source->stack_start;
	}
	if (!publishers->stopping && (has_labels(source) || process->is_listed))
		process->is_listed = sampler_set_label_source(publishers->sampler, process->pid,
							      has_labels(source) ? source : NULL);
	if (!publishers->stopping && has_labels(source) && !process->is_listed &&
	    !take_leaving(publishers->noted_full, true))
		note("more than %d processes publish labels, and the others' samples have none: sample fewer",
		     MAX_LABEL_SOURCES);
	pthread_mutex_unlock(&publishers->lock);
}

static void note_unreadable(struct publishers *publishers, const struct watched *process)
{
	const struct inspection_state *state = &process->state;

	if (state->go_minor > NEWEST_GO_WITH_LABELS && !take_leaving(publishers->noted_go, true))
		note("process %d has Go 1.%u, and pprof labels can be read up to Go 1.%d: upgrade bpfprof to see them",
		     process->pid, state->go_minor, NEWEST_GO_WITH_LABELS);
	if (state->has_threads && !state->source.thread_context.is_known &&
	    !take_leaving(publishers->noted_symbol, true))
		note("process %d announces labels for its threads, but " THREAD_CONTEXT_SYMBOL
		     " was not found in it: link it with -Wl,--export-dynamic-symbol=" THREAD_CONTEXT_SYMBOL,
		     process->pid);
}

static uint64_t gap_for(const struct watched *process, uint64_t now_ns, uint64_t longest_ns)
{
	return MIN(MAX(now_ns - process->born_ns, FIRST_GAP_NS), longest_ns);
}

static void begin_program(struct watched *process, const struct task_stat *stat, uint64_t now_ns)
{
	uint64_t age_ns = process->last_look_ns ? 0 : clock_ns(CLOCK_BOOTTIME) - stat->start_ns;

	process->state = (struct inspection_state){ .source.stack_start = stat->stack_start };
	process->born_ns = now_ns - (age_ns > OLD_NS ? FIRST_GAP_OF_OLD_NS : 0);
	process->search_ns = 0;
	inspect_program(process->pid, &process->state);
}

static void look(struct publishers *publishers, struct watched *process, uint64_t now_ns)
{
	const struct label_source before = process->state.source;
	struct process_context *context = NULL;
	struct task_stat stat = { 0 };

	if (!task_stat_of_process(process->pid, &stat) || !stat.stack_start) {
		process->state = (struct inspection_state){ 0 };
		process->gone_ns = process->gone_ns ?: now_ns;
	} else {
		process->gone_ns = 0;
		if (stat.stack_start != before.stack_start)
			begin_program(process, &stat, now_ns);

		bool searches = now_ns >= process->search_ns;

		context = inspect_contexts(process->pid, &process->state, searches);
		if (searches)
			process->search_ns =
				now_ns + gap_for(process, now_ns, LONGEST_SEARCH_GAP_NS);
	}
	/* What was read during an exec may be either program's. */
	if (memcmp(&before, &process->state.source, sizeof(before)) != 0 || context) {
		if (process->state.source.stack_start &&
		    (has_labels(&process->state.source) || process->state.go_minor) &&
		    (!task_stat_of_process(process->pid, &stat) ||
		     stat.stack_start != process->state.source.stack_start)) {
			process->state = (struct inspection_state){ 0 };
			process_context_free(take(context));
		}
		publish(publishers, process, context);
		note_unreadable(publishers, process);
	}
	process->last_look_ns = now_ns;
	process->due_ns = now_ns + gap_for(process, now_ns, LONGEST_GAP_NS);
}

static bool is_forgotten(const struct watched *process, uint64_t now_ns)
{
	if (process->was_sampled || process->is_listed)
		return false;
	return process->gone_ns ? now_ns > process->gone_ns + LINGER_NS
				: now_ns > process->last_look_ns + IDLE_NS;
}

/* One that publishes is looked at now and then even while it is idle, to see it go. */
static bool is_worth_a_look(const struct watched *process, uint64_t now_ns)
{
	return process->was_sampled ||
	       (!process->gone_ns && now_ns - process->born_ns < LONGEST_GAP_NS) ||
	       (process->is_listed && now_ns > process->last_look_ns + 4 * LONGEST_GAP_NS);
}

/* Under the lock. Returns when the next of the others is due. */
static uint64_t take_due(struct publishers *publishers, watched_list *due)
{
	uint64_t now_ns = monotonic_ns(), next_ns = now_ns + LONGEST_GAP_NS;
	size_t kept = 0;

	vector_for_each(item, &publishers->processes) {
		struct watched *process = *item;

		if (is_forgotten(process, now_ns)) {
			watched_free(process);
			continue;
		}
		publishers->processes.items[kept++] = process;
		if (!is_worth_a_look(process, now_ns))
			continue;
		/* A little early is better than a wakeup for each. */
		if (process->due_ns > now_ns + (process->due_ns - process->last_look_ns) / 4) {
			next_ns = MIN(next_ns, process->due_ns);
			continue;
		}
		process->was_sampled = false;
		vector_push(due, process);
	}
	publishers->processes.size = kept;
	return next_ns;
}

static void wait_until(struct publishers *publishers, uint64_t time_ns)
{
	const struct timespec deadline = timespec_of(time_ns);

	pthread_cond_timedwait(&publishers->changed, &publishers->lock, &deadline);
}

static void *watch(void *context)
{
	struct publishers *publishers = context;
	auto_vector watched_list due = { 0 };
	uint64_t used_ns = 0, earned_ns = 0; /* when the CPU time so far will have been earned */

	thread_step_back(INSPECTOR_NICE);
	pthread_mutex_lock(&publishers->lock);
	while (!publishers->stopping) {
		uint64_t next_ns = take_due(publishers, &due);

		if (!due.size)
			wait_until(publishers, next_ns);
		for (size_t i = 0; i < due.size && !publishers->stopping; i++) {
			pthread_mutex_unlock(&publishers->lock);
			look(publishers, due.items[i], monotonic_ns());
			pthread_mutex_lock(&publishers->lock);
		}
		due.size = 0;

		uint64_t before_ns = take_leaving(used_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID));

		earned_ns =
			MAX(earned_ns, monotonic_ns()) + TIME_PER_CPU_TIME * (used_ns - before_ns);
		while (!publishers->stopping && monotonic_ns() + BURST_NS < earned_ns)
			wait_until(publishers, earned_ns - BURST_NS);
	}
	publishers->has_ended = true;
	pthread_cond_signal(&publishers->changed);
	pthread_mutex_unlock(&publishers->lock);
	return NULL;
}

static size_t place_of(const struct publishers *publishers, pid_t pid)
{
	return partition_point(i, 0, publishers->processes.size,
			       publishers->processes.items[i]->pid < pid);
}

static struct watched *find(const struct publishers *publishers, pid_t pid)
{
	size_t at = place_of(publishers, pid);

	return at < publishers->processes.size && publishers->processes.items[at]->pid == pid
		       ? publishers->processes.items[at]
		       : NULL;
}

static struct watched *add(struct publishers *publishers, pid_t pid)
{
	watched_list *list = &publishers->processes;
	struct watched *process = xcalloc(1, sizeof(*process));
	size_t at = place_of(publishers, pid);

	process->pid = pid;
	vector_push(list, process);
	memmove(list->items + at + 1, list->items + at,
		(list->size - 1 - at) * sizeof(struct watched *));
	list->items[at] = process;
	if (!publishers->thread.running)
		thread_start_helper(&publishers->thread, watch, publishers);
	pthread_cond_signal(&publishers->changed);
	return process;
}

void publishers_notice(struct publishers *publishers, pid_t pid)
{
	pthread_mutex_lock(&publishers->lock);

	struct watched *process = find(publishers, pid);

	if (!process && pid && !publishers->stopping && publishers->processes.size < MOST_PROCESSES)
		process = add(publishers, pid);
	if (process)
		process->was_sampled = true;
	pthread_mutex_unlock(&publishers->lock);
}

const struct process_context *publishers_lock_context(struct publishers *publishers, pid_t pid,
						      uint64_t stack_start)
{
	pthread_mutex_lock(&publishers->lock);

	const struct watched *process = find(publishers, pid);

	return process && process->context_stack_start == stack_start ? process->context : NULL;
}

void publishers_unlock(struct publishers *publishers)
{
	pthread_mutex_unlock(&publishers->lock);
}

void publishers_stop(struct publishers *publishers)
{
	pthread_mutex_lock(&publishers->lock);
	publishers->stopping = true;
	pthread_cond_signal(&publishers->changed);
	pthread_mutex_unlock(&publishers->lock);
}

/* Not pthread_timedjoin_np(), whose clock can be set. */
static bool ends_by(struct publishers *publishers, uint64_t deadline_ns)
{
	pthread_mutex_lock(&publishers->lock);
	while (!publishers->has_ended && monotonic_ns() < deadline_ns)
		wait_until(publishers, deadline_ns);

	bool has_ended = publishers->has_ended;

	pthread_mutex_unlock(&publishers->lock);
	return has_ended;
}

void publishers_free(struct publishers *publishers)
{
	publishers_stop(publishers);
	/* A process can make a read of its memory wait for ever. The thread then keeps all this. */
	if (publishers->thread.running && !ends_by(publishers, monotonic_ns() + NS_PER_SECOND)) {
		pthread_detach(publishers->thread.id);
		return;
	}
	thread_join(&publishers->thread);
	vector_for_each(process, &publishers->processes)
		watched_free(*process);
	vector_deinit(&publishers->processes);
	free(publishers);
}
