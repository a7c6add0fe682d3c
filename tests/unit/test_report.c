#include "unit.h"

#include <jansson.h>
#include <string.h>

#include "sketch.h"

static struct profile *example(void)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task abc = { 100, 100, 0, "abc", "/user.slice", NULL, NULL };
	struct profile_task wide = { 4194303, 7, TASK_UNKNOWN, "日本語処理", NULL, NULL, NULL };

	profile_builder_set_time(builder, 1700000000000000000, 10002000000);
	profile_builder_event(builder, &(struct profile_event_info){
					       .name = "cpu-clock",
					       .requested = "cycles:pp",
					       .replaced = true,
					       .unit = "nanoseconds",
					       .has_stacks = true,
					       .taken = 40100,
					       .truncated = 1,
					       .count = 10100000000,
					       .unsampled = 100000000,
					       .has_times = true,
					       .first_time_ns = 5,
					       .last_time_ns = 10001260005,
				       });
	sketch_add(builder, 0, abc, "main|c|b|a", 32000, 8000000000);
	sketch_add(builder, 0, abc, "main|l:read|k:vfs_read+rw_verify", 4000, 1000000000);
	sketch_add(builder, 0, wide, "j:fib|j:fib|j:fib", 3999, 999750000);
	sketch_add(builder, 0, abc, "m:[truncated]|a", 1, 250000);
	profile_builder_add_loss(builder, 0, "stacks_full", 100);
	profile_builder_add_loss(builder, 0, "counts_full", 0);
	profile_builder_add_walk_end(builder, 0, "root", 39999);
	profile_builder_add_walk_end(builder, 0, "max_stack", 1);
	profile_builder_event(builder, &(struct profile_event_info){ .name = "faults:u",
								     .requested = "faults:u",
								     .unit = "count",
								     .taken = 3,
								     .count = 40,
								     .unsampled = 10 });
	sketch_add(builder, 1, abc, "a", 3, 30);
	profile_builder_event(builder, &(struct profile_event_info){ .name = "task-clock",
								     .requested = "task-clock",
								     .has_times = true });
	return profile_builder_finish(builder);
}

static void check_golden(const char *name, struct report_options options, enum report_format format)
{
	auto_free(profile) struct profile *profile = example();
	auto_mem char *text = sketch_report(profile, options, format);

	assert_golden(name, text);
}

TEST(reports_match_the_golden_files)
{
	struct report_options options = sketch_options("symbol,pid,tid,cgroup,cpu");

	check_golden("default.txt", report_options_default(), FORMAT_TABLE);
	check_golden("default.folded", report_options_default(), FORMAT_FOLDED);
	check_golden("default.json", report_options_default(), FORMAT_JSON);
	options.children = options.inline_frames = options.demangle = false;
	options.show_samples = true;
	options.percent_limit = 10;
	options.value = VALUE_SAMPLES;
	check_golden("options.txt", options, FORMAT_TABLE);
	check_golden("options.folded", options, FORMAT_FOLDED);
	check_golden("options.json", options, FORMAT_JSON);
}

TEST(names_stay_text_in_every_format)
{
	auto_free(profile) struct profile *profile =
		sketch_profile("a;\033[2J\n\xff", (const char *[]){ "x\xc2\x9b\"\\|fn 7", "fn 1.5",
								    "fn\t7\n", "k:fn 7", NULL });
	auto_mem char *table = sketch_report(profile, report_options_default(), FORMAT_TABLE);
	auto_mem char *folded = sketch_report(profile, report_options_default(), FORMAT_FOLDED);
	auto_mem char *json = sketch_report(profile, sketch_options("comm"), FORMAT_JSON);
	json_t *root = json_loads(json, 0, NULL);
	const char *comm = "";

	assert_null(strpbrk(table, "\033\t\x9b\xff"));
	assert_string_equal(folded, "a: [2J �;fn 7_[k] 1\na: [2J �;fn_1.5 1\na: [2J �;fn_7  1\n"
				    "a: [2J �;x \"\\;fn_7 1\n");
	assert_int_equal(json_unpack(root, "{s:[{s:[{s:s}]}]}", "events", "rows", "comm", &comm),
			 0);
	assert_string_equal(comm, "a;\033[2J\n�");
	assert_string_equal(strpbrk(json, "\n\033\xef"), "\n");
	json_decref(root);
}

TEST(long_names_are_cut_except_in_the_last_column)
{
	char name[3 * 100 + 1] = "";

	for (size_t i = 0; i < 100; i++)
		stpcpy(name + 3 * i, "語");

	auto_free(profile) struct profile *profile =
		sketch_profile("app", (const char *[]){ name, "short", NULL });
	auto_mem char *cut = sketch_report(profile, sketch_options("symbol,comm"), FORMAT_TABLE);
	auto_mem char *whole = sketch_report(profile, sketch_options("comm,symbol"), FORMAT_TABLE);

	assert_golden("long.txt", cut);
	assert_contains(whole, name);
}

TEST(colour_and_an_empty_table)
{
	auto_free(profile) struct profile *profile =
		sketch_profile("app", (const char *[]){ "a", "b", NULL });
	struct report_options options = report_options_default();

	options.screen.colour = true;
	auto_mem char *coloured = sketch_report(profile, options, FORMAT_TABLE);
	options.percent_limit = 50.5;
	auto_mem char *empty = sketch_report(profile, options, FORMAT_TABLE);

	assert_contains(coloured, "\033[31m   50.00%\033[m");
	assert_contains(empty, "No row reaches the percent limit of 50.5%");
}

TEST(option_values_are_forgiving_and_errors_advise)
{
	struct report_options options = sketch_options(" SYM, Pid,,symbol\r\n");
	enum report_format format;
	struct error err;

	assert_int_equal(report_parse_sort("comm,symbl", &options, &err), -1);
	assert_true(err.usage);
	assert_contains(err.message, "did you mean 'symbol'? Choose from comm, pid,");
	assert_int_equal(report_parse_sort(",", &options, &err), -1);
	assert_int_equal(options.key_count, 2);
	assert_int_equal(options.keys[0], SORT_SYMBOL);
	assert_int_equal(report_parse_order("Self", &options, &err), 0);
	assert_int_equal(options.order, ORDER_SELF);
	assert_int_equal(report_parse_value("zzz", &options, &err), -1);
	assert_contains(err.message, ": choose from period, samples");
	assert_int_equal(report_parse_percent_limit("0.5%", &options, &err), 0);
	assert_true(options.percent_limit == 0.5);
	assert_int_equal(report_parse_percent_limit("nan", &options, &err), -1);
	assert_int_equal(report_parse_percent_limit("101", &options, &err), -1);
	assert_int_equal(report_parse_format("jsno", &format, &err), -1);
	assert_contains(err.message, "did you mean 'json'?");
	assert_int_equal(report_format_of_path("a.b/X.FOLDED", &format, &err), 0);
	assert_int_equal(format, FORMAT_FOLDED);
	assert_int_equal(report_format_of_path("x.fold", &format, &err), -1);
	assert_contains(err.message, "did you mean '.folded'?");
}

TEST(events_are_found_by_either_name)
{
	auto_free(profile) struct profile *profile = example();
	const struct profile_event *event;
	struct error err;

	assert_int_equal(report_find_event(profile, "faults", &event, &err), 0);
	assert_ptr_equal(event, &profile->events[1]);
	assert_int_equal(report_find_event(profile, "cycles:pp", &event, &err), 0);
	assert_ptr_equal(event, &profile->events[0]);
	assert_int_equal(report_find_event(profile, "task-clok", &event, &err), -1);
	assert_contains(err.message, "did you mean 'task-clock'?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reports_match_the_golden_files),
		cmocka_unit_test(names_stay_text_in_every_format),
		cmocka_unit_test(long_names_are_cut_except_in_the_last_column),
		cmocka_unit_test(colour_and_an_empty_table),
		cmocka_unit_test(option_values_are_forgiving_and_errors_advise),
		cmocka_unit_test(events_are_found_by_either_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
