#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "sandbox/worker.h"
#include "unit.h"

static volatile bool set_after_the_start;

static struct worker_job job_of(void (*run)(const struct worker_input *, FILE *))
{
	return (struct worker_job){ .run = run,
				    .input.fds = { -1, -1, -1 },
				    .deadline_ns = monotonic_ns() + 60 * NS_PER_SECOND,
				    .cpu_ns = 10 * NS_PER_SECOND,
				    .memory_bytes = 64 << 20 };
}

static enum worker_result result_of(struct worker_job job)
{
	auto_vector byte_vector output = { 0 };

	return worker_run(&job, &output);
}

static void describe_powers(const struct worker_input *input, FILE *out)
{
	int open_count = 0;

	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		open_count += fcntl(fd, F_GETFD) >= 0;
	fprintf(out, "given %d%d%d, open %d, ", input->fds[0] >= 0, input->fds[1] >= 0,
		input->fds[2] >= 0, open_count);
	fprintf(out, "opens %d, sockets %d, sees %d%c", open("/dev/null", O_RDONLY) >= 0,
		socket(AF_UNIX, SOCK_STREAM, 0) >= 0, set_after_the_start, '\0');
}

TEST(a_confined_job_has_only_its_own_files_and_none_of_our_memory)
{
	auto_close int given = dup(STDOUT_FILENO), other = dup(STDOUT_FILENO);
	struct worker_job job = job_of(describe_powers);
	auto_vector byte_vector output = { 0 };

	set_after_the_start = true;
	job.input.fds[1] = given;
	assert_int_equal(worker_run(&job, &output), WORKER_DONE);
	/* The second is its socket. */
	assert_string_equal(output.items, "given 010, open 2, opens 0, sockets 0, sees 0");
}

static void echo(const struct worker_input *input, FILE *out)
{
	fwrite(input->bytes, 1, input->size, out);
}

static void *echo_often(void *worker)
{
	const size_t size = 1 << 20;
	auto_mem char *bytes = xmalloc(size);
	auto_vector byte_vector output = { 0 };
	struct worker_job job = job_of(echo);

	for (int i = 0; i < 8; i++) {
		memset(bytes, gettid() + i, size);
		job.input.bytes = bytes;
		job.input.size = size;
		job.worker = i % 2 ? worker : NULL;
		if (worker_run(&job, &output) != WORKER_DONE || output.size != size ||
		    memcmp(output.items, bytes, size) != 0)
			return NULL;
	}
	return worker;
}

TEST(threads_get_their_own_replies)
{
	static struct worker worker = WORKER_INITIALIZER;
	pthread_t thread;
	void *theirs;

	assert_int_equal(pthread_create(&thread, NULL, echo_often, &worker), 0);
	assert_non_null(echo_often(&worker));
	pthread_join(thread, &theirs);
	assert_non_null(theirs);
}

static void write_half_and_exit(const struct worker_input *input, FILE *out)
{
	fputs("half", out);
	fflush(out);
	_exit(input->size > 0);
}

TEST(a_job_that_does_not_return_has_failed_though_sigchld_is_ignored)
{
	struct worker_job job = job_of(write_half_and_exit);

	assert_ptr_equal(signal(SIGCHLD, SIG_IGN), SIG_IGN);
	assert_int_equal(result_of(job), WORKER_FAILED);
	job.input.bytes = "status 1";
	job.input.size = 1;
	assert_int_equal(result_of(job), WORKER_FAILED);
}

static void spin(const struct worker_input *input __attribute__((unused)),
		 FILE *out __attribute__((unused)))
{
	for (;;)
		set_after_the_start = true;
}

TEST(a_job_is_stopped_at_either_limit)
{
	struct worker_job job = job_of(spin);
	int ends[2];
	char byte;

	job.cpu_ns = 10 * NS_PER_MS;
	assert_int_equal(result_of(job), WORKER_FAILED);

	assert_int_equal(pipe(ends), 0);
	job.cpu_ns = 0;
	job.input.fds[0] = ends[1];
	job.deadline_ns = monotonic_ns() + 20 * NS_PER_MS;
	assert_int_equal(result_of(job), WORKER_LATE);
	/* The pipe ends when the worker does. */
	close(ends[1]);
	assert_int_equal(read(ends[0], &byte, 1), 0);
	close(ends[0]);
}

static void say_pids(const struct worker_input *input __attribute__((unused)), FILE *out)
{
	fwrite((pid_t[]){ getpid(), getppid() }, sizeof(pid_t), 2, out);
}

static pid_t pid_from(struct worker_job job, int which)
{
	auto_vector byte_vector output = { 0 };

	assert_int_equal(worker_run(&job, &output), WORKER_DONE);
	return ((pid_t *)output.items)[which];
}

TEST(a_worker_is_kept_for_one_author_and_replaced_if_it_dies)
{
	static struct worker worker = WORKER_INITIALIZER;
	struct worker_job job = job_of(say_pids);

	job.worker = &worker;

	pid_t first = pid_from(job, 0);

	assert_int_equal(pid_from(job, 0), first);
	job.author++;

	pid_t second = pid_from(job, 0);

	assert_int_not_equal(second, first);
	kill(second, SIGKILL);
	assert_int_not_equal(pid_from(job, 0), second);
}

TEST(a_helper_that_was_killed_is_replaced)
{
	struct worker_job job = job_of(say_pids);

	job.memory_bytes = 0;

	pid_t helper = pid_from(job, 1);

	assert_int_not_equal(helper, getpid());
	kill(helper, SIGKILL);
	waitpid(helper, NULL, 0);
	assert_int_not_equal(pid_from(job, 1), helper);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_confined_job_has_only_its_own_files_and_none_of_our_memory),
		cmocka_unit_test(threads_get_their_own_replies),
		cmocka_unit_test(a_job_that_does_not_return_has_failed_though_sigchld_is_ignored),
		cmocka_unit_test(a_job_is_stopped_at_either_limit),
		cmocka_unit_test(a_worker_is_kept_for_one_author_and_replaced_if_it_dies),
		cmocka_unit_test(a_helper_that_was_killed_is_replaced),
	};

	signal(SIGCHLD, SIG_IGN);
	sandbox_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
