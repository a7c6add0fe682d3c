#include "unit.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "event/rate_limit.h"

struct run {
	event_list events;
	struct rate_watch watch;
	char said[512];
};

static void keep_note(void *context, const char *line)
{
	struct run *run = context;

	snprintf(run->said, sizeof(run->said), "%s", line);
}

static int start(void **state)
{
	static struct run run;
	struct error err;

	run = (struct run){ .watch.usual = 100000 };
	*state = &run;
	note_set_sink(keep_note, &run);
	return event_list_parse(&run.events, "cpu-clock",
				&(struct event_defaults){ .frequency = 4000 }, &err);
}

static int stop(void **state)
{
	struct run *run = *state;

	note_set_sink(NULL, NULL);
	event_list_deinit(&run->events);
	return 0;
}

static const char *said(struct run *run, uint64_t second, uint64_t limit, bool ends)
{
	run->said[0] = '\0';
	rate_watch_update(&run->watch, &run->events, limit, second * NS_PER_SECOND, ends);
	return run->said;
}

TEST(a_harmless_fall_is_told_at_the_end)
{
	assert_string_equal(said(*state, 1, 100000, false), "");
	assert_string_equal(said(*state, 2, 80000, false), "");
	assert_string_equal(said(*state, 3, 9000, true), RATE_SYSCTL
			    " fell from 100000 to 9000 during the run, and it stays there "
			    "for every tool: restore it with 'sysctl -w " RATE_SYSCTL "=100000'");
}

TEST(throttling_is_told_at_once_and_only_once)
{
	assert_string_equal(said(*state, 1, 80000, false), "");
	assert_non_null(strstr(said(*state, 2, 3000, false),
			       "from 100000 to 3000 during the run, and 'cpu-clock' is throttled"));
	assert_string_equal(said(*state, 3, 250, false), "");
	assert_string_equal(said(*state, 4, 250, true), "");
}

TEST(a_long_run_does_not_wait_for_its_end)
{
	assert_string_equal(said(*state, 1, 80000, false), "");
	assert_non_null(strstr(said(*state, 61, 70000, false), "from 100000 to 70000 "));
	assert_string_equal(said(*state, 200, 60000, false), "");
	assert_non_null(strstr(said(*state, 300, 250, false), "is throttled"));
	assert_string_equal(said(*state, 400, 100000, true), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_harmless_fall_is_told_at_the_end, start, stop),
		cmocka_unit_test_setup_teardown(throttling_is_told_at_once_and_only_once, start,
						stop),
		cmocka_unit_test_setup_teardown(a_long_run_does_not_wait_for_its_end, start, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
