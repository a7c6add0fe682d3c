#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

#define MIB (1 << 20)
#define HOOK_RAN 42

/* Ends with the number of MiB that it got after the warning, unless memory runs out first. */
static int exhaust(size_t reserve_mib, int more_mib, void (*hook)(void))
{
	int status;
	pid_t child = fork();

	if (!child) {
		static void *volatile latest;
		const struct rlimit limit = { 64 * MIB, 64 * MIB };

		close(STDERR_FILENO);
		alloc_on_exhaustion(hook);
		alloc_keep_reserve(reserve_mib * MIB);
		setrlimit(RLIMIT_DATA, &limit);
		while (!alloc_ran_low())
			latest = xmalloc(MIB);
		for (int i = 0; i < more_mib; i++)
			latest = xcalloc(1, MIB);
		_exit(latest ? more_mib : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void leave(void)
{
	_exit(HOOK_RAN);
}

TEST(the_reserve_gives_warning_and_room)
{
	if (*(getenv("SANITIZE") ?: ""))
		skip(); /* A sanitizer's allocator does not live within RLIMIT_DATA. */
	assert_int_equal(exhaust(16, 12, leave), 12);
	assert_int_equal(exhaust(16, 20, NULL), 1);
	assert_int_equal(exhaust(16, 20, leave), HOOK_RAN);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_reserve_gives_warning_and_room) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
