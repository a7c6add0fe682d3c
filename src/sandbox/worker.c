#include "sandbox/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "sandbox/confine.h"

#define MAX_OUTPUT_BYTES (256u << 20)
#define INLINE_BYTES 256
#define READ_BYTES (64u << 10)
/* Whatever the libraries leak goes with the process. */
#define MAX_JOBS_PER_PROCESS 4096

/*
 * The rest of the input follows it. The reply is a uint64_t and that many bytes, and is sent only
 * once the job has returned, so a failure shows without the process's exit status.
 */
struct job_header {
	void (*run)(const struct worker_input *input, FILE *out);
	uint64_t cpu_ns;
	size_t size;
	char first_bytes[INLINE_BYTES]; /* so that a small job wakes the worker only once */
};

static bool read_all(int fd, char *bytes, size_t size)
{
	for (ssize_t got; size; bytes += got, size -= got) {
		got = read(fd, bytes, size);
		if (got <= 0)
			return false;
	}
	return true;
}

static void limit_cpu(uint64_t ns)
{
	const struct itimerval limit = { .it_value = { ns / NS_PER_SECOND,
						       ns % NS_PER_SECOND / 1000 } };

	setitimer(ITIMER_PROF, &limit, NULL);
}

static bool serve_one(int socket)
{
	struct worker_input input;
	struct job_header header;

	if (!message_receive(socket, &header, sizeof(header), input.fds))
		return false;

	auto_mem char *bytes = xcalloc(header.size + 1, 1), *reply = NULL;
	uint64_t output_size = 0;
	size_t size, inline_size = MIN(header.size, INLINE_BYTES);

	memcpy(bytes, header.first_bytes, inline_size);
	if (!read_all(socket, bytes + inline_size, header.size - inline_size))
		return false;
	input.bytes = bytes;
	input.size = header.size;

	FILE *out = must_have(open_memstream(&reply, &size));

	fwrite(&output_size, sizeof(output_size), 1, out);
	limit_cpu(header.cpu_ns);
	header.run(&input, out);
	limit_cpu(0);
	for (int i = 0; i < MESSAGE_FDS; i++)
		cleanup_fd(&input.fds[i]);
	if (ferror(out) | fclose(out) || !reply)
		return false;
	output_size = size - sizeof(output_size);
	memcpy(reply, &output_size, sizeof(output_size));
	return write(socket, reply, size) == (ssize_t)size;
}

static void be_worker(int socket, uint64_t memory_bytes)
{
	sigset_t timeout;

	signal(SIGPROF, SIG_DFL);
	sigemptyset(&timeout);
	sigaddset(&timeout, SIGPROF);
	sigprocmask(SIG_UNBLOCK, &timeout, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (memory_bytes && !confine(memory_bytes))
		return;
	while (serve_one(socket))
		;
}

static bool is_ready_in_time(int socket, short events, uint64_t deadline_ns)
{
	for (uint64_t now; (now = monotonic_ns()) < deadline_ns;) {
		struct timespec left = timespec_of(deadline_ns - now);

		if (ppoll(&(struct pollfd){ .fd = socket, .events = events }, 1, &left, NULL) > 0)
			return true;
	}
	return false;
}

static enum worker_result send_job(int socket, const struct worker_job *job)
{
	struct job_header header = { job->run, job->cpu_ns, job->input.size, { 0 } };
	const char *bytes = job->input.bytes;
	size_t done = MIN(header.size, INLINE_BYTES);

	if (done)
		memcpy(header.first_bytes, bytes, done);
	if (!is_ready_in_time(socket, POLLOUT, job->deadline_ns))
		return WORKER_LATE;
	if (!message_send(socket, &header, sizeof(header), job->input.fds))
		return WORKER_FAILED;
	while (done < header.size) {
		ssize_t sent =
			send(socket, bytes + done, header.size - done, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent > 0)
			done += sent;
		else if (errno != EAGAIN)
			return WORKER_FAILED;
		else if (!is_ready_in_time(socket, POLLOUT, job->deadline_ns))
			return WORKER_LATE;
	}
	return WORKER_DONE;
}

/* The vector grows with what arrives, not with what the worker announces. */
static enum worker_result receive(int socket, size_t size, uint64_t deadline_ns, byte_vector *bytes)
{
	bytes->size = 0;
	while (bytes->size < size) {
		size_t wanted = MIN(size - bytes->size, READ_BYTES);

		vector_reserve(bytes, bytes->size + wanted);

		ssize_t got = recv(socket, bytes->items + bytes->size, wanted, MSG_DONTWAIT);

		if (got > 0)
			bytes->size += got;
		else if (got == 0 || errno != EAGAIN)
			return WORKER_FAILED;
		else if (!is_ready_in_time(socket, POLLIN, deadline_ns))
			return WORKER_LATE;
	}
	return WORKER_DONE;
}

static enum worker_result exchange(int socket, const struct worker_job *job, byte_vector *output)
{
	uint64_t size;
	enum worker_result result =
		send_job(socket, job) ?: receive(socket, sizeof(size), job->deadline_ns, output);

	if (result != WORKER_DONE)
		return result;
	memcpy(&size, output->items, sizeof(size));
	return size <= MAX_OUTPUT_BYTES ? receive(socket, size, job->deadline_ns, output)
					: WORKER_FAILED;
}

static void end_process(struct worker *worker)
{
	if (take_leaving(worker->jobs_done, 0))
		sandbox_kill(&worker->process);
}

static enum worker_result run_on(struct worker *worker, const struct worker_job *job,
				 byte_vector *output)
{
	if (!worker->jobs_done && !sandbox_spawn(be_worker, job->memory_bytes, &worker->process))
		return WORKER_UNAVAILABLE;
	worker->author = job->author;
	worker->jobs_done++;

	enum worker_result result = exchange(worker->process.socket, job, output);

	if (result != WORKER_DONE || !job->worker || worker->jobs_done == MAX_JOBS_PER_PROCESS)
		end_process(worker);
	return result;
}

enum worker_result worker_run(const struct worker_job *job, byte_vector *output)
{
	struct worker *worker = job->worker;

	if (!worker)
		return run_on(&(struct worker){ 0 }, job, output);
	pthread_mutex_lock(&worker->lock);
	if (worker->author != job->author)
		end_process(worker);

	bool was_used = worker->jobs_done;
	enum worker_result result = run_on(worker, job, output);

	/* An earlier job may be to blame. */
	if (result == WORKER_FAILED && was_used)
		result = run_on(worker, job, output);
	pthread_mutex_unlock(&worker->lock);
	return result;
}
