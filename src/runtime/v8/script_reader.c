#include "runtime/v8/script_reader.h"

#include <sys/uio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"

#define MAX_WAIT_NS (2 * NS_PER_SECOND)
#define MAX_REQUESTS 16384
/* A program can make any number of scripts from one long text. */
#define MAX_LINE_BYTES (32 << 20)

static atomic_size_t line_bytes; /* of all scripts, which may outlive their reader */

struct request {
	struct script *script;
	pid_t pid;
	struct v8_script where;
};

typedef VECTOR(struct request) request_vector;

struct script_reader {
	struct thread thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	request_vector requests;
	uint64_t requested, answered;
	bool is_stopping;
	bool is_abandoned; /* the thread frees it */
};

struct script *script_new(void)
{
	struct script *script = xcalloc(1, sizeof(*script));

	script->references = 1;
	return script;
}

size_t script_line_bytes(const struct script *script)
{
	return script->state == SCRIPT_READ ? script->lines.starts.capacity * sizeof(uint32_t) : 0;
}

void script_release(struct script *script)
{
	if (--script->references)
		return;
	line_bytes -= script_line_bytes(script);
	vector_deinit(&script->lines.starts);
	free(script);
}

static bool read_process(const void *pid, void *to, size_t size, uint64_t address)
{
	const struct iovec local = { to, size }, remote = { (void *)address, size };

	return process_vm_readv(*(const pid_t *)pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void answer(const struct request *request)
{
	v8_memory memory = { .read = read_process, .source = &request->pid };
	struct script *script = request->script;
	bool is_read = line_bytes < MAX_LINE_BYTES &&
		       v8_read_lines(&memory, &request->where, &script->lines);

	script->state = is_read ? SCRIPT_READ : SCRIPT_UNREAD;
	if (is_read)
		line_bytes += script_line_bytes(script);
	script_release(script);
}

static void destroy(struct script_reader *reader)
{
	vector_for_each(request, &reader->requests)
		script_release(request->script);
	vector_deinit(&reader->requests);
	pthread_cond_destroy(&reader->changed);
	pthread_mutex_destroy(&reader->lock);
	free(reader);
}

static void *run(void *context)
{
	struct script_reader *reader = context;

	thread_step_back(0);
	pthread_mutex_lock(&reader->lock);
	while (!reader->is_stopping) {
		auto_vector request_vector batch =
			take_leaving(reader->requests, (request_vector){ 0 });

		if (!batch.size) {
			pthread_cond_wait(&reader->changed, &reader->lock);
			continue;
		}
		pthread_mutex_unlock(&reader->lock);
		vector_for_each(request, &batch)
			answer(request);
		pthread_mutex_lock(&reader->lock);
		reader->answered += batch.size;
		pthread_cond_broadcast(&reader->changed);
	}

	bool is_abandoned = reader->is_abandoned;

	pthread_mutex_unlock(&reader->lock);
	if (is_abandoned)
		destroy(reader);
	return NULL;
}

struct script_reader *script_reader_new(void)
{
	struct script_reader *reader = xcalloc(1, sizeof(*reader));

	pthread_mutex_init(&reader->lock, NULL);
	pthread_cond_init(&reader->changed, NULL);
	thread_start_helper(&reader->thread, run, reader);
	return reader;
}

void script_reader_free(struct script_reader *reader)
{
	script_reader_wait(reader);
	pthread_mutex_lock(&reader->lock);

	bool is_stuck = reader->answered < reader->requested;

	if (is_stuck)
		pthread_detach(reader->thread.id);
	reader->is_abandoned = is_stuck;
	reader->is_stopping = true;
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
	if (is_stuck)
		return;
	thread_join(&reader->thread);
	destroy(reader);
}

void script_reader_request(struct script_reader *reader, struct script *script, pid_t pid,
			   const struct v8_script *where)
{
	if (script->state != SCRIPT_UNREAD || !reader->thread.running)
		return;
	pthread_mutex_lock(&reader->lock);
	if (reader->requests.size < MAX_REQUESTS) {
		script->state = SCRIPT_WANTED;
		script->references++;
		vector_push(&reader->requests, (struct request){ script, pid, *where });
		reader->requested++;
		pthread_cond_broadcast(&reader->changed);
	}
	pthread_mutex_unlock(&reader->lock);
}

void script_reader_wait(struct script_reader *reader)
{
	const struct timespec deadline = timespec_of(monotonic_ns() + MAX_WAIT_NS);

	pthread_mutex_lock(&reader->lock);
	for (uint64_t wanted = reader->requested;
	     reader->answered < wanted &&
	     !pthread_cond_clockwait(&reader->changed, &reader->lock, CLOCK_MONOTONIC, &deadline);)
		;
	pthread_mutex_unlock(&reader->lock);
}
