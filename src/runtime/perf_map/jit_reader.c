#include "runtime/perf_map/jit_reader.h"

#include <sys/param.h>

#include "base/alloc.h"

#define MAX_TOTAL_BYTES (1U << 30)
#define LONGEST_INSPECTION_GAP_NS (30 * NS_PER_SECOND)
#define NOTABLE_UNLISTED_PERCENT 25

/* It holds a reference to each. */
struct jit_job {
	struct jit_source *source;
	struct jit_batch *batch;
	bool is_last;
};

struct jit_source *jit_source_new(pid_t pid, const struct task_stat *stat)
{
	struct jit_source *source = xcalloc(1, sizeof(*source));

	source->references = 1;
	pthread_mutex_init(&source->lock, NULL);
	jit_process_init(&source->process, pid, stat);
	return source;
}

void jit_source_release(struct jit_reader *reader, struct jit_source *source)
{
	if (!source || --source->references)
		return;
	reader->table_bytes -= jit_process_bytes(&source->process);
	jit_process_deinit(&source->process);
	pthread_mutex_destroy(&source->lock);
	free(source);
}

struct jit_batch *jit_batch_new(struct jit_source *source_or_null)
{
	struct jit_batch *batch = xcalloc(1, sizeof(*batch));

	batch->references = 1;
	pthread_mutex_init(&batch->lock, NULL);
	batch->source = source_or_null;
	if (batch->source)
		batch->source->references++;
	return batch;
}

void jit_batch_release(struct jit_reader *reader, struct jit_batch *batch)
{
	if (!batch || --batch->references)
		return;
	jit_source_release(reader, batch->source);
	vector_deinit(&batch->versions);
	intern_deinit(&batch->names);
	free(batch->advice.text);
	pthread_mutex_destroy(&batch->lock);
	free(batch);
}

/* Reading a large process's mappings is slow, so that is done less and less often. */
static void inspect_if_due(struct jit_source *source)
{
	uint64_t now_ns = monotonic_ns();

	if (now_ns < source->next_inspection_ns)
		return;
	jit_process_inspect(&source->process, source->process.dump_handle < 0 ? SIZE_MAX : 0);
	source->inspection_gap_ns =
		MIN(2 * source->inspection_gap_ns + 10 * NS_PER_MS, LONGEST_INSPECTION_GAP_NS);
	source->next_inspection_ns = now_ns + source->inspection_gap_ns;
}

/* With the source's lock. */
static void read_files(struct jit_reader *reader, struct jit_source *source)
{
	struct task_stat now;
	enum jit_fate fate = jit_process_fate(&source->process, &now);
	size_t before = jit_process_bytes(&source->process), total = reader->table_bytes;

	/* Under a replaced process's name there may be its successor's file. */
	if (source->is_final || fate == JIT_REPLACED)
		return;
	if (fate == JIT_RUNNING)
		inspect_if_due(source);
	jit_process_read(&source->process, fate == JIT_EXITED,
			 MAX_TOTAL_BYTES - MIN(total, MAX_TOTAL_BYTES));
	reader->table_bytes += jit_process_bytes(&source->process) - before;
}

static void name_versions(struct jit_batch *batch, const struct jit_process *process)
{
	auto_vector VECTOR(uint32_t) names = { 0 }; /* plus one */
	uint64_t uses = 0, unlisted = 0;

	vector_for_each(version, &batch->versions) {
		struct jit_answer answer =
			jit_process_find(process, version->address, version->span);

		vector_push(&names,
			    answer.name ? 1 + intern_add_string(&batch->names, answer.name) : 0);
		version->start = answer.start;
		uses += version->uses;
		unlisted += answer.verdict == JIT_UNLISTED ? version->uses : 0;
	}
	for (size_t i = 0; i < names.size; i++) {
		if (names.items[i])
			batch->versions.items[i].line.function =
				intern_string(&batch->names, names.items[i] - 1);
	}
	if (100 * unlisted > NOTABLE_UNLISTED_PERCENT * uses)
		batch->advice = jit_advice_for(process);
}

void jit_batch_name(struct jit_reader *reader, struct jit_batch *batch)
{
	pthread_mutex_lock(&batch->lock);

	struct jit_source *source = take(batch->source);

	if (source) {
		pthread_mutex_lock(&source->lock);
		read_files(reader, source);
		name_versions(batch, &source->process);
		pthread_mutex_unlock(&source->lock);
	}
	pthread_mutex_unlock(&batch->lock);
	jit_source_release(reader, source);
}

static void run_job(struct jit_reader *reader, struct jit_job job)
{
	pthread_mutex_lock(&reader->lock);

	uint64_t drain = job.source->wanted_drain;
	bool is_wanted = !reader->stopping;

	pthread_mutex_unlock(&reader->lock);
	if (is_wanted) {
		pthread_mutex_lock(&job.source->lock);
		read_files(reader, job.source);
		job.source->is_final |= job.is_last;
		pthread_mutex_unlock(&job.source->lock);
		if (job.batch)
			jit_batch_name(reader, job.batch);
	}
	pthread_mutex_lock(&reader->lock);
	job.source->read_drain = drain;
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
	jit_batch_release(reader, job.batch);
	jit_source_release(reader, job.source);
}

static void *run_jobs(void *context)
{
	struct jit_reader *reader = context;

	for (;;) {
		pthread_mutex_lock(&reader->lock);
		while (!reader->jobs.size && !reader->stopping)
			pthread_cond_wait(&reader->changed, &reader->lock);

		auto_vector typeof(reader->jobs) jobs =
			take_leaving(reader->jobs, (typeof(reader->jobs)){ 0 });

		pthread_mutex_unlock(&reader->lock);
		if (!jobs.size)
			return NULL;
		vector_for_each(job, &jobs)
			run_job(reader, *job);
	}
}

static void submit(struct jit_reader *reader, struct jit_job job)
{
	if (!reader->thread.running && !thread_start_helper(&reader->thread, run_jobs, reader)) {
		run_job(reader, job);
		return;
	}
	pthread_mutex_lock(&reader->lock);
	vector_push(&reader->jobs, job);
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
}

bool jit_reader_request(struct jit_reader *reader, struct jit_source *source, uint64_t drain)
{
	pthread_mutex_lock(&reader->lock);

	bool is_idle = source->read_drain == source->wanted_drain;

	if (is_idle)
		source->wanted_drain = drain;
	pthread_mutex_unlock(&reader->lock);
	if (is_idle) {
		source->references++;
		submit(reader, (struct jit_job){ .source = source });
	}
	return is_idle;
}

bool jit_reader_wait(struct jit_reader *reader, struct jit_source *source, uint64_t deadline_ns)
{
	const struct timespec deadline = timespec_of(deadline_ns);

	pthread_mutex_lock(&reader->lock);
	while (source->read_drain != source->wanted_drain &&
	       !pthread_cond_timedwait(&reader->changed, &reader->lock, &deadline))
		;

	bool is_met = source->read_drain == source->wanted_drain;

	pthread_mutex_unlock(&reader->lock);
	return is_met;
}

void jit_reader_finish(struct jit_reader *reader, struct jit_source *source,
		       struct jit_batch *batch_or_null)
{
	if (batch_or_null)
		batch_or_null->references++;
	submit(reader, (struct jit_job){ source, batch_or_null, true });
}

void jit_reader_init(struct jit_reader *reader)
{
	pthread_condattr_t attributes;

	*reader = (struct jit_reader){ .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&reader->changed, &attributes);
	pthread_condattr_destroy(&attributes);
}

void jit_reader_deinit(struct jit_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	reader->stopping = true;
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
	thread_join(&reader->thread);
	pthread_cond_destroy(&reader->changed);
	pthread_mutex_destroy(&reader->lock);
}
