/* What folded input cannot show: unequal weights, files and several events. */

#include "base/alloc.h"
#include "diff/model.h"
#include "sketch.h"
#include "unit.h"

static const struct profile_task task = { .comm = "app" };

static struct profile_builder *builder_with(const char *event)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_event(builder, &(struct profile_event_info){ .name = event });
	return builder;
}

struct compared {
	struct profile *before, *after;
	struct diff *diff;
};

#define auto_compared __attribute__((cleanup(compared_deinit)))

static void compared_deinit(struct compared *compared)
{
	diff_free(compared->diff);
	profile_free(compared->before);
	profile_free(compared->after);
}

static struct compared compare(struct profile_builder *before, struct profile_builder *after,
			       const char *keys)
{
	struct compared compared = { profile_builder_finish(before), profile_builder_finish(after),
				     NULL };
	struct report_options report = sketch_options(keys);
	struct error err;

	assert_int_equal(
		diff_new(&(struct diff_input){ compared.before, "old", 0 },
			 &(struct diff_input){ compared.after, "new", 0 },
			 &(struct diff_options){ .report = &report,
						 .has_gate = compared.before->event_count == 1 },
			 &compared.diff, &err),
		0);
	return compared;
}

static bool regressed(const struct compared *compared)
{
	bool any = false;

	vector_for_each(row, &compared->diff->events.items->rows)
		any |= row->regressed;
	return any;
}

/* Like blocked time: many short waits, and now and then one that is a thousand times as long. */
static struct profile_builder *draw_waits(unsigned short *seed)
{
	struct profile_builder *builder = builder_with("off-cpu");
	uint64_t counts[11] = { 0 };

	for (int i = 0; i < 10000; i++) {
		double luck = erand48(seed);

		counts[luck < 0.0003 ? 10 : nrand48(seed) % 10]++;
	}
	for (int row = 0; row <= 10; row++) {
		auto_mem char *name = xasprintf("f%d", row);

		if (counts[row])
			sketch_add(builder, 0, task, name, counts[row],
				   counts[row] * (row == 10 ? 1000000 : 1000));
	}
	return builder;
}

TEST(rare_heavy_samples_raise_no_false_alarms)
{
	unsigned short seed[3] = { 1, 2, 3 };
	int alarms = 0;

	for (int pair = 0; pair < 300; pair++) {
		auto_compared struct compared compared =
			compare(draw_waits(seed), draw_waits(seed), "symbol");

		alarms += regressed(&compared);
	}
	assert_in_range(alarms, 0, 3);
}

static struct profile_builder *two_rows(uint64_t first, uint64_t second, uint64_t period)
{
	struct profile_builder *builder = builder_with("cycles");

	sketch_add(builder, 0, task, "first", first, first * period);
	sketch_add(builder, 0, task, "second", second, second * period);
	return builder;
}

TEST(intervals_follow_the_samples_and_not_their_period)
{
	auto_compared struct compared plain =
		compare(two_rows(10, 90, 1), two_rows(200, 800, 1), "symbol");
	auto_compared struct compared heavy =
		compare(two_rows(10, 90, 1ULL << 55), two_rows(200, 800, 250000), "symbol");
	struct interval expected =
		plain.diff->events.items->rows.items->columns[ORDER_SELF].interval;
	struct interval found = heavy.diff->events.items->rows.items->columns[ORDER_SELF].interval;

	assert_true(expected.low < 0 && expected.high > 10);
	assert_float_equal(found.low, expected.low, 1e-4);
	assert_float_equal(found.high, expected.high, 1e-4);
}

/* 56 of 70 against 48 of 80, at 95%. */
TEST(the_interval_is_newcombes)
{
	const struct observed_share before = { { 48, 48 }, { 80, 80 }, 80 },
				    after = { { 56, 56 }, { 70, 70 }, 70 };
	struct interval interval = interval_of_change(&before, &after, 1.959964);

	assert_float_equal(interval.low, 5.24, 0.01);
	assert_float_equal(interval.high, 33.39, 0.01);
	assert_float_equal(interval_critical_value(1), 2.5758, 1e-4);
	assert_float_equal(interval_critical_value(100), 3.8906, 1e-4);
}

static struct profile_builder *one_frame(const char *path, const char *build_id, const char *name)
{
	struct profile_builder *builder = builder_with("cycles");
	struct profile_line line = { .function = profile_builder_function(
					     builder, &(struct profile_function){ .name = name }) };
	struct profile_mapping mapping = { .path = path, .build_id = build_id };
	uint32_t frame = profile_builder_frame(
		builder,
		&(struct profile_frame){ 0, profile_builder_mapping(builder, &mapping), 1, &line });

	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ profile_builder_task(builder, &task),
					  profile_builder_stack(builder, &frame, 1), 100, 100 });
	return builder;
}

static void assert_one_row(struct profile_builder *before, struct profile_builder *after,
			   const char *dso, const char *symbol)
{
	auto_compared struct compared compared = compare(before, after, "dso,symbol");
	const struct diff_row *row = compared.diff->events.items->rows.items;

	assert_int_equal(compared.diff->rows_compared, 1);
	assert_string_equal(row_value(row->keys, &row->row, SORT_DSO).text, dso);
	assert_string_equal(row_value(row->keys, &row->row, SORT_SYMBOL).text, symbol);
}

TEST(files_match_across_paths_and_versions)
{
	assert_one_row(one_frame("/a/libz.so.1.2", "aa", "f"),
		       one_frame("/b/libz.so.1.2", "bb", "f"), "libz.so.1.2", "f");
	assert_one_row(one_frame("libz.so.1.2", "aa", "f"), one_frame("libz.so.1.3", "bb", "f"),
		       "libz.so", "f");
	assert_one_row(one_frame("libc-2.28.so", "aa", "f"), one_frame("libc.so.6", "bb", "f"),
		       "libc.so", "f");
	assert_one_row(one_frame("t-0123456789abcdef", "aa", "f"),
		       one_frame("t-fedcba9876543210", "bb", "f"), "t", "f");
}

TEST(addresses_count_only_within_one_build)
{
	assert_one_row(one_frame("/a/x", "aa", "[x+0x10]"), one_frame("/b/x", "aa", "[x+0x10]"),
		       "x", "[x+0x10]");
	assert_one_row(one_frame("x", "aa", "[x+0x10]"), one_frame("x", "bb", "[x+0x10]"), "x",
		       "[x]");
	assert_one_row(one_frame("[anon]", "", "[anon+0x7f10]"),
		       one_frame("[anon]", "", "[anon+0x7e20]"), "[anon]", "[anon]");
}

TEST(a_function_that_one_build_inlines_is_one_row)
{
	struct profile_builder *before = builder_with("cycles"), *after = builder_with("cycles");

	sketch_add(before, 0, task, "main|work", 1000, 1000);
	sketch_add(after, 0, task, "main+work", 1000, 1000);

	auto_compared struct compared compared = compare(before, after, "symbol");

	assert_int_equal(compared.diff->rows_compared, 2);
	assert_false(regressed(&compared));
}

static struct profile_builder *with_events(const char *const *names)
{
	struct profile_builder *builder = profile_builder_new();

	for (; *names; names++)
		sketch_add(builder,
			   profile_builder_event(builder,
						 &(struct profile_event_info){ .name = *names }),
			   task, "main", 1, 1);
	return builder;
}

TEST(events_are_paired_by_name_whatever_their_precision)
{
	auto_compared struct compared compared = compare(
		with_events((const char *[]){ "page-faults", "cycles:u", "cycles:pp", NULL }),
		with_events((const char *[]){ "cycles", "cpu-clock", "page-faults", NULL }),
		"symbol");
	const struct diff_event *events = compared.diff->events.items;

	assert_int_equal(compared.diff->events.size, 2);
	assert_string_equal(events[0].sides[BEFORE]->info.name, "cycles:pp");
	assert_string_equal(events[1].sides[BEFORE]->info.name, "page-faults");
	assert_int_equal(compared.diff->rows_compared, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rare_heavy_samples_raise_no_false_alarms),
		cmocka_unit_test(intervals_follow_the_samples_and_not_their_period),
		cmocka_unit_test(the_interval_is_newcombes),
		cmocka_unit_test(files_match_across_paths_and_versions),
		cmocka_unit_test(addresses_count_only_within_one_build),
		cmocka_unit_test(a_function_that_one_build_inlines_is_one_row),
		cmocka_unit_test(events_are_paired_by_name_whatever_their_precision),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
