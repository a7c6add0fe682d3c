#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "store/times.h"
#include "unit.h"

static uint64_t utc(const char *text)
{
	struct tm date = { 0 };

	assert_non_null(strptime(text, "%F %T", &date));
	return timegm(&date) * NS_PER_SECOND;
}

/* All but the range are in UTC. `end` is NULL for an open end. */
static void check(const char *now, const char *range, const char *start, const char *end)
{
	struct error err;
	struct span span;

	if (span_parse_range(range, utc(now), &span, &err) < 0)
		fail_msg("%s: %s", range, err.message);
	if (span.start_ns != utc(start) || span.end_ns != (end ? utc(end) : INT64_MAX))
		fail_msg("%s is %s", range, span_text(span).text);
}

TEST(test_spellings)
{
	static const char *const same[] = {
		"03:10..",
		"3:10..",
		" 03:10:00 ..",
		"02:10Z..",
		"21:10-05:00..",
		"2026-01-15 03:10..",
		"2026-01-15T03:10:00.000..",
		"2026-01-15t02:10z..",
		"2026-01-15T07:40:00+05:30..",
		"20260115T021000Z..",
		"2026-01-15 03:10:00 +0100..",
		"2026-1-15 02:10 UTC..",
		"Today 03:10..",
		"350m..",
		"-350M..",
		"350m ago..",
		"@1768443000..",
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		check("2026-01-15 08:00:00", same[i], "2026-01-15 02:10:00", NULL);
}

TEST(test_which_day)
{
	const char *now = "2026-01-15 08:00:00"; /* 09:00 here */

	check(now, "03:10..03:15", "2026-01-15 02:10:00", "2026-01-15 02:15:00");
	check(now, "22:00..22:05", "2026-01-14 21:00:00", "2026-01-14 21:05:00");
	check(now, "23:50..00:10", "2026-01-14 22:50:00", "2026-01-14 23:10:00");
	check(now, "08:55..09:05", "2026-01-15 07:55:00", "2026-01-15 08:05:00");
	check(now, "..22:00", "1970-01-01 00:00:00", "2026-01-14 21:00:00");
	check(now, "3d..03:00", "2026-01-12 08:00:00", "2026-01-15 02:00:00");
	check(now, "2h..1h", "2026-01-15 06:00:00", "2026-01-15 07:00:00");
	check(now, "08:00..now", "2026-01-15 07:00:00", now);
	check(now, "2026-01-02 23:00..24:00", "2026-01-02 22:00:00", "2026-01-02 23:00:00");
	check(now, "03:10..2026-01-02 03:15", "2026-01-02 02:10:00", "2026-01-02 02:15:00");
	check(now, "yesterday..today", "2026-01-13 23:00:00", "2026-01-14 23:00:00");
	check(now, "2025-07-01..2025-07-02", "2025-06-30 22:00:00", "2025-07-01 22:00:00");
	check(now, "36500d..", "1970-01-01 00:00:00", NULL);
}

TEST(test_summer_time)
{
	/* On 29 March 02:00 becomes 03:00, so yesterday's noon is 23 hours before today's. */
	check("2026-03-29 09:00:00", "12:00..", "2026-03-28 11:00:00", NULL);
	check("2026-03-29 09:00:00", "01:30..03:30", "2026-03-29 00:30:00", "2026-03-29 01:30:00");
	check("2026-03-29 09:00:00", "02:30..", "2026-03-29 01:30:00", NULL);
	/* On 25 October 02:00 to 03:00 comes twice. */
	check("2026-10-25 00:50:00", "02:10..02:15", "2026-10-25 00:10:00", "2026-10-25 00:15:00");
	check("2026-10-25 09:00:00", "02:10..02:15", "2026-10-25 01:10:00", "2026-10-25 01:15:00");
	check("2026-10-25 09:00:00", "02:10+02..02:15", "2026-10-25 00:10:00",
	      "2026-10-25 00:15:00");
	check("2026-11-01 09:00:00", "2026-10-25 02:50..02:10", "2026-10-25 00:50:00",
	      "2026-10-25 01:10:00");
	assert_string_equal(
		span_text((struct span){ utc("2026-10-25 00:50:00"), utc("2026-10-25 01:10:00") })
			.text,
		"2026-10-25 02:50:00 +0200 to 02:10:00 +0100");
}

TEST(test_refusals)
{
	static const char *const bad[] = {
		"03:10",	"3..",	     "25:00..",	     "24:01..",
		"03:60..",	"03:1..",    "03:10pm..",    "2026-02-30..",
		"2026-13-01..", "2026-01..", "9999-01-01..", "2026-01-15T..",
		"03:10+1..",	"1w..",	     "@..",	     "@-1..",
		" ..",		"1h..2h",    "now..now",     "2026-01-02..2026-01-01",
		"..1960-01-01",
	};
	struct error err;
	struct span span;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		if (!span_parse_range(bad[i], utc("2026-01-15 08:00:00"), &span, &err))
			fail_msg("%s was taken as %s", bad[i], span_text(span).text);
		assert_true(err.usage);
	}
}

TEST(test_durations)
{
	assert_string_equal(duration_text(250 * NS_PER_MS).text, "0.25s");
	assert_string_equal(duration_text(299997 * NS_PER_MS).text, "5m");
	assert_string_equal(duration_text(90001 * NS_PER_SECOND).text, "1d 1h 1s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spellings),   cmocka_unit_test(test_which_day),
		cmocka_unit_test(test_summer_time), cmocka_unit_test(test_refusals),
		cmocka_unit_test(test_durations),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
