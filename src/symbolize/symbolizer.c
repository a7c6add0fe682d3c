#include "symbolize/symbolizer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "symbolize/assemble.h"

/* What files that must be closed may spend on source lines, while others wait to be read. */
#define CLOSED_LOOKUP_NS (500 * NS_PER_MS)

/* Behind the collector, but ahead of the programs that may overwrite their files. */
#define SYMBOLIZER_NICE (-5)

/* One of its members is set; none, to end the thread. */
struct job {
	struct code_file *opened;
	struct closed_files closed;
	struct segment *segment;
};

typedef VECTOR(struct job) job_list;

struct symbolizer {
	struct symbolizer_options options;
	struct thread thread;
	struct frame_names names;
	struct debuginfod debuginfod;

	pthread_mutex_t lock;
	pthread_cond_t has_jobs, has_profile;
	job_list jobs;
	struct profile *profile;
	atomic_size_t backlog;
};

static void begin_profile(struct symbolizer *symbolizer)
{
	symbolizer->names =
		(struct frame_names){ .kernel = symbolizer->options.kernel,
				      .builder = profile_builder_new(),
				      .source_lines = symbolizer->options.source_lines };
}

/* At once, since its owner may overwrite it. */
static void read_symbols(struct code_file *file)
{
	file->binary = binary_new(file->object);
	file->binary_bytes = binary_bytes(file->binary);
}

static void close_files(struct symbolizer *symbolizer, struct closed_files *closed)
{
	frame_names_add_closed(&symbolizer->names, closed, monotonic_ns() + CLOSED_LOOKUP_NS);
	vector_for_each(file, &closed->files) {
		binary_free((*file)->binary);
		code_file_free(*file);
	}
	symbolizer->backlog -= closed->files.size;
	vector_deinit(&closed->files);
	vector_deinit(&closed->frames);
}

static void name_segment(struct symbolizer *symbolizer, struct segment *segment)
{
	struct profile_builder *builder = symbolizer->names.builder;

	runtime_codes_resolve(segment->codes);
	frame_names_add_segment(&symbolizer->names, segment, &symbolizer->debuginfod);
	assemble_profile(&symbolizer->names, symbolizer->options.events);
	frame_names_deinit(&symbolizer->names);
	kernel_code_forget_unloaded_before(symbolizer->options.kernel, segment->kernel_mark);
	segment_free(segment);
	begin_profile(symbolizer);

	struct profile *profile = profile_builder_finish(builder);

	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->profile = profile;
	pthread_cond_signal(&symbolizer->has_profile);
	pthread_mutex_unlock(&symbolizer->lock);
}

static job_list wait_for_jobs(struct symbolizer *symbolizer)
{
	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->jobs.size)
		pthread_cond_wait(&symbolizer->has_jobs, &symbolizer->lock);

	job_list jobs = take_leaving(symbolizer->jobs, (job_list){ 0 });

	pthread_mutex_unlock(&symbolizer->lock);
	return jobs;
}

static void *symbolize(void *context)
{
	struct symbolizer *symbolizer = context;

	thread_step_back(SYMBOLIZER_NICE);
	for (;;) {
		auto_vector job_list jobs = wait_for_jobs(symbolizer);

		vector_for_each(job, &jobs) {
			if (job->opened)
				read_symbols(job->opened);
			else if (job->closed.files.size)
				close_files(symbolizer, &job->closed);
			else if (job->segment)
				name_segment(symbolizer, job->segment);
			else
				return NULL;
		}
	}
}

static void add_job(struct symbolizer *symbolizer, struct job job)
{
	pthread_mutex_lock(&symbolizer->lock);
	vector_push(&symbolizer->jobs, job);
	pthread_cond_signal(&symbolizer->has_jobs);
	pthread_mutex_unlock(&symbolizer->lock);
}

struct symbolizer *symbolizer_start(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = xmalloc(sizeof(*symbolizer));

	*symbolizer = (struct symbolizer){ .options = *options,
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .has_jobs = PTHREAD_COND_INITIALIZER,
					   .has_profile = PTHREAD_COND_INITIALIZER };
	begin_profile(symbolizer);
	if (!thread_start_helper(&symbolizer->thread, symbolize, symbolizer))
		symbolizer_free(take(symbolizer));
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	add_job(symbolizer, (struct job){ 0 });
	thread_join(&symbolizer->thread);
	vector_deinit(&symbolizer->jobs);
	profile_builder_free(symbolizer->names.builder);
	frame_names_deinit(&symbolizer->names);
	free(symbolizer);
}

static void on_opened(void *symbolizer, struct code_file *file)
{
	add_job(symbolizer, (struct job){ .opened = file });
}

static void on_closed(void *context, struct closed_files *closed)
{
	struct symbolizer *symbolizer = context;

	symbolizer->backlog += closed->files.size;
	add_job(symbolizer, (struct job){ .closed = *closed });
}

static size_t backlog_of(void *symbolizer)
{
	return ((struct symbolizer *)symbolizer)->backlog;
}

struct file_listener symbolizer_listener(struct symbolizer *symbolizer)
{
	return (struct file_listener){ on_opened, on_closed, backlog_of, symbolizer };
}

void symbolizer_add_segment(struct symbolizer *symbolizer, struct segment *segment)
{
	add_job(symbolizer, (struct job){ .segment = segment });
}

struct profile *symbolizer_wait(struct symbolizer *symbolizer)
{
	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->profile)
		pthread_cond_wait(&symbolizer->has_profile, &symbolizer->lock);

	struct profile *profile = take(symbolizer->profile);

	pthread_mutex_unlock(&symbolizer->lock);
	return profile;
}
