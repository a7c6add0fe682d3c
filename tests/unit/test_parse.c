#include "unit.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"

typedef bool parser(const char *text, uint64_t *value);

static uint64_t parsed(parser *parse, const char *text)
{
	uint64_t value = 0;

	if (!parse(text, &value))
		fail_msg("'%s' was refused", text);
	return value;
}

static void assert_refused(parser *parse, const char *const *texts)
{
	uint64_t value;

	for (; *texts; texts++) {
		if (parse(*texts, &value))
			fail_msg("'%s' was accepted", *texts);
	}
}

#define ASSERT_REFUSED(parse, ...) assert_refused(parse, (const char *[]){ __VA_ARGS__, NULL })

TEST(numbers_are_digits_alone)
{
	assert_int_equal(parsed(parse_unsigned, "010"), 10);
	assert_int_equal(parsed(parse_unsigned, "18446744073709551615"), UINT64_MAX);
	ASSERT_REFUSED(parse_unsigned, "", "-1", "+1", " 1", "1x", "1.0", "18446744073709551616");
}

TEST(durations_are_exact)
{
	assert_int_equal(parsed(parse_duration, "10"), 10 * NS_PER_SECOND);
	assert_int_equal(parsed(parse_duration, "0.3"), 300 * NS_PER_MS);
	assert_int_equal(parsed(parse_duration, ".5s"), 500 * NS_PER_MS);
	assert_int_equal(parsed(parse_duration, "250ms"), 250 * NS_PER_MS);
	assert_int_equal(parsed(parse_duration, "5m"), 300 * NS_PER_SECOND);
	assert_int_equal(parsed(parse_duration, "1.5h"), 5400 * NS_PER_SECOND);
	assert_int_equal(parsed(parse_duration, "7d"), 604800 * NS_PER_SECOND);
	ASSERT_REFUSED(parse_duration, "", ".", "s", "-1", "nan", "inf", "1e3", "0x1d", "1.2.3",
		       "7z", "5M", "999999d");
}

TEST(sizes_are_powers_of_1024)
{
	assert_int_equal(parsed(parse_size, "4096"), 4096);
	assert_int_equal(parsed(parse_size, "8k"), 8192);
	assert_int_equal(parsed(parse_size, "64M"), 64 << 20);
	assert_int_equal(parsed(parse_size, "64mb"), 64 << 20);
	assert_int_equal(parsed(parse_size, "1.5GiB"), 3ULL << 29);
	assert_int_equal(parsed(parse_size, "2T"), 2ULL << 40);
	ASSERT_REFUSED(parse_size, "", "M", "-1M", "1X", "1MM", "1iB", "99999999T");
}

TEST(cpu_lists_add_up_sorted)
{
	auto_vector cpu_list cpus = { 0 };
	const int expected[] = { 0, 2, 3, 4, 9 };

	assert_true(parse_cpu_list("9,2-4,3", &cpus));
	assert_true(parse_cpu_list("0,4-4", &cpus));
	assert_int_equal(cpus.size, ARRAY_SIZE(expected));
	assert_memory_equal(cpus.items, expected, sizeof(expected));
	assert_true(cpu_list_has(&cpus, 9));
	assert_false(cpu_list_has(&cpus, 1));
}

TEST(bad_cpu_lists_add_nothing)
{
	const char *texts[] = { "", "1,", "-1", "1-", "3-1", "1-2-3", "a", "0-8192", "4294967296" };
	auto_vector cpu_list cpus = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(parse_cpu_list(texts[i], &cpus));
	assert_int_equal(cpus.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_digits_alone),
		cmocka_unit_test(durations_are_exact),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(cpu_lists_add_up_sorted),
		cmocka_unit_test(bad_cpu_lists_add_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
