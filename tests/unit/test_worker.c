#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "sandbox/worker.h"
#include "unit.h"

static void say_which_are_open(void *context, FILE *out)
{
	const int *fds = context;

	for (int i = 0; i < 3; i++)
		fputc(fcntl(fds[i], F_GETFD) < 0 ? '-' : '+', out);
	fputc(open("/dev/null", O_RDONLY) < 0 ? '-' : '+', out);
}

TEST(a_confined_job_has_only_its_own_files)
{
	int fds[] = { dup(STDOUT_FILENO), dup(STDOUT_FILENO), dup(STDOUT_FILENO) };
	const struct worker_job job = { .run = say_which_are_open,
					.context = fds,
					.deadline_ns = monotonic_ns() + 60 * NS_PER_SECOND,
					.confined = true,
					.fds = { -1, fds[1], fds[1] },
					.cpu_seconds = 10,
					.memory_bytes = 64 << 20 };
	auto_vector byte_vector output = { 0 };

	assert_int_equal(worker_run(&job, &output), WORKER_DONE);
	assert_int_equal(output.size, 4);
	assert_memory_equal(output.items, "-+--", 4);
	for (int i = 0; i < 3; i++)
		close(fds[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_confined_job_has_only_its_own_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
