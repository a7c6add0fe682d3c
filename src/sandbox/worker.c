#include "sandbox/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "elf/held_file.h"

#define MAX_OUTPUT_BYTES (256u << 20)
#define READ_BYTES (64u << 10)

/* Fails only where the limit is lower already. */
static void lower_limit(int resource, rlim_t value)
{
	setrlimit(resource, &(struct rlimit){ value, value });
}

static uint64_t data_bytes(void)
{
	auto_fclose FILE *stream = fopen("/proc/self/statm", "re");
	unsigned long pages;

	return stream && fscanf(stream, "%*u %*u %*u %*u %*u %lu", &pages) == 1
		       ? pages * getpagesize()
		       : 0;
}

static int compare_fds(const void *left, const void *right)
{
	return compare_numbers(*(const int *)left, *(const int *)right);
}

/* The rest are other users' binaries, the kernel maps, the reports and the server's sockets. */
static void close_others(const struct worker_job *job, int out)
{
	int kept[] = { job->fds[0], job->fds[1], job->fds[2], out, STDERR_FILENO }, next = 0;

	qsort(kept, ARRAY_SIZE(kept), sizeof(*kept), compare_fds);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		if (kept[i] > next)
			close_range(next, kept[i] - 1, 0);
		next = kept[i] + 1;
	}
	close_range(next, ~0U, 0);
}

static void confine(const struct worker_job *job, int out)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	lower_limit(RLIMIT_DATA, data_bytes() + job->memory_bytes);
	close_others(job, out);
	lower_limit(RLIMIT_CPU, job->cpu_seconds);
	lower_limit(RLIMIT_CORE, 0);
	/* libdw opens paths that it finds in DWARF. This stops it before any is looked up. */
	lower_limit(RLIMIT_NOFILE, 0);
	/* Refused unless we are root, in a namespace that has such a user. */
	syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_capset, &header, none);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static __attribute__((noreturn)) void be_worker(const struct worker_job *job, int fd)
{
	FILE *out = fdopen(fd, "w");

	/* The parent says what went wrong. */
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	if (!out)
		_exit(EXIT_FAILURE);
	if (job->confined)
		confine(job, fd);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	job->run(job->context, out);
	_exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static enum worker_result collect(int fd, uint64_t deadline_ns, byte_vector *output)
{
	for (uint64_t now; (now = monotonic_ns()) < deadline_ns;) {
		struct pollfd readable = { .fd = fd, .events = POLLIN };

		if (poll(&readable, 1, (deadline_ns - now) / NS_PER_MS + 1) <= 0)
			continue;
		vector_reserve(output, output->size + READ_BYTES);

		ssize_t size = read(fd, output->items + output->size, READ_BYTES);

		if (size == 0)
			return WORKER_DONE;
		if (size < 0 || output->size > MAX_OUTPUT_BYTES)
			return WORKER_FAILED;
		output->size += size;
	}
	return WORKER_LATE;
}

/* The child keeps all signals blocked: our handlers are not for it, and nor is Ctrl-C. */
static pid_t fork_deaf(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();

	if (pid != 0)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

enum worker_result worker_run(const struct worker_job *job, byte_vector *output)
{
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return WORKER_FAILED;

	auto_close int ours = ends[0];
	pid_t pid = fork_deaf();

	if (pid == 0)
		be_worker(job, ends[1]);
	close(ends[1]);
	if (pid < 0)
		return WORKER_FAILED;

	enum worker_result result = collect(ours, job->deadline_ns, output);

	/* Without effect on one that is exiting, which is how the pipe is closed. */
	kill(pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return result == WORKER_DONE && status ? WORKER_FAILED : result;
}
