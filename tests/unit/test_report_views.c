/* Filters, the keys that come from stacks and cgroups, several events, and foreign profiles. */
#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "sketch.h"

static struct profile *services(void)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task web = { .comm = "web", .cgroup = "/system.slice/web.service" };
	struct profile_task db = { .comm = "db", .cgroup = "/", .container = "abc123" };

	profile_builder_event(builder, &(struct profile_event_info){ .name = "e" });
	sketch_add(builder, 0, web, "main|serve|parse", 1, 40);
	sketch_add(builder, 0, web, "main|serve|l:read|k:sys_read+copy", 1, 30);
	sketch_add(builder, 0, db, "main|map<a, b>::find", 1, 20);
	sketch_add(builder, 0, db, "main|serve", 1, 10);
	return profile_builder_finish(builder);
}

static void assert_report_has(struct report_options options, enum report_format format,
			      const char *part)
{
	auto_free(profile) struct profile *profile = services();
	auto_mem char *text = sketch_report(profile, options, format);

	assert_contains(text, part);
}

static void assert_kept(struct report_filters filters, int percent)
{
	struct report_options options = sketch_options("symbol");
	auto_free(profile) struct profile *profile = services();
	auto_mem char *row = xasprintf(" %d.00%%    0.00%%  [.] main\n", percent);
	auto_mem char *member = xasprintf("\"selected\": %d,", percent);
	long folded_sum = 0;

	options.filters = filters;
	assert_report_has(options, FORMAT_TABLE, row);
	assert_report_has(options, FORMAT_JSON, member);

	auto_mem char *folded = sketch_report(profile, options, FORMAT_FOLDED);

	for (char *rest = folded, *line; *(line = strsep(&rest, "\n"));)
		folded_sum += strtol(strrchr(line, ' '), NULL, 10);
	assert_int_equal(folded_sum, percent);
}

TEST(all_formats_filter_alike_and_shares_stay_absolute)
{
	assert_kept((struct report_filters){ .comms = " db ,,nobody\r\n" }, 30);
	assert_kept((struct report_filters){ .dsos = "/bin/app" }, 70);
	assert_kept((struct report_filters){ .symbols = "map<a, b>::find,serve" }, 30);
	assert_kept((struct report_filters){ .symbols = "sys_read" }, 30);
	assert_kept((struct report_filters){ .symbols = "copy" }, 30);
	assert_kept((struct report_filters){ .focus = "^se" }, 80);
	assert_kept((struct report_filters){ .ignore = "copy|find" }, 50);
	assert_kept((struct report_filters){ .exclude_other = true }, 30);
	assert_kept((struct report_filters){ .comms = "web", .focus = "serve", .ignore = "read" },
		    40);
}

TEST(relative_shares_and_empty_selections)
{
	struct report_options options = sketch_options("symbol");

	options.filters = (struct report_filters){ .comms = "db", .relative = true };
	assert_report_has(options, FORMAT_TABLE, "keep 30.00% of the event, shown as 100%");
	assert_report_has(options, FORMAT_TABLE, "66.67%   66.67%  [.] map");
	options.filters.symbols = "parse";
	assert_report_has(options, FORMAT_TABLE, "# No sample passes the filters.\n");
}

TEST(the_parent_is_the_match_nearest_the_leaf)
{
	struct report_options options = sketch_options("comm");
	struct error err;

	assert_int_equal(report_parse_parent("(", &options, &err), -1);
	assert_contains(err.message, "--parent '(' is no extended regular expression");
	assert_int_equal(report_parse_parent("serve|read", &options, &err), 0);
	assert_int_equal(report_parse_sort("comm", &options, &err), 0);
	assert_report_has(options, FORMAT_TABLE,
			  "   40.00%   40.00%  web      serve\n"
			  "   30.00%   30.00%  web      sys_read\n"
			  "   20.00%   20.00%  db       [other]\n"
			  "   10.00%   10.00%  db       serve\n");
}

TEST(units_containers_and_inclusive)
{
	struct report_options options = sketch_options("unit,container");
	struct error err;

	assert_report_has(options, FORMAT_TABLE, "70.00%  web.service  [none]\n");
	assert_report_has(options, FORMAT_TABLE, "30.00%  [none]       abc123\n");
	options.order = ORDER_SELF;
	options.children = false;
	assert_int_equal(report_parse_sort("inclusive", &options, &err), 0);
	assert_report_has(options, FORMAT_TABLE, "Symbol\n  100.00%    0.00%  [.] main\n");
}

/* As a Go heap profile is: lines, but no task, file or sample counts. */
static struct profile *foreign(void)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task nobody = { .pid = TASK_UNKNOWN,
				       .tid = TASK_UNKNOWN,
				       .cpu = TASK_UNKNOWN };
	struct profile_function grow = { .name = "main.grow", .file = "/src/main.go" };

	profile_builder_event(builder, &(struct profile_event_info){ .name = "alloc_space",
								     .unit = "bytes",
								     .counts_unknown = true,
								     .has_stacks = true });
	for (uint32_t number = 0; number <= 20; number += 10) {
		struct profile_line line = { profile_builder_function(builder, &grow),
					     .line = number };
		uint32_t frame = profile_builder_frame(
			builder,
			&(struct profile_frame){ .mapping = profile_builder_mapping(
							 builder, &(struct profile_mapping){ 0 }),
						 .line_count = 1,
						 .lines = &line });

		profile_builder_add_sample(
			builder, 0,
			&(struct profile_sample){ profile_builder_task(builder, &nobody),
						  profile_builder_stack(builder, &frame, 1), 0,
						  10 + 3 * number / 2 });
	}
	return profile_builder_finish(builder);
}

TEST(a_foreign_profile_shows_only_what_it_knows)
{
	struct report_options options = report_options_default();
	auto_free(profile) struct profile *profile = foreign();

	options.show_samples = true;
	auto_mem char *table = sketch_report(profile, options, FORMAT_TABLE);
	auto_mem char *lines = sketch_report(profile, sketch_options("comm,srcline"), FORMAT_TABLE);

	assert_golden("foreign.txt", table);
	assert_contains(lines,
			"53.33%  [unknown]  main.go:20\n   33.33%   33.33%  [unknown]  main.go:10\n"
			"   13.33%   13.33%  [unknown]  main.grow:?\n");
}

static struct profile *cycles_and_instructions(bool both_have_stacks)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task task = { .comm = "app" };

	profile_builder_set_time(builder, 0, 2000);
	profile_builder_set_cpu_time(builder, (struct profile_cpu_time){ true, 400, 100 });
	profile_builder_event(builder, &(struct profile_event_info){ .name = "cpu/cycles/pp",
								     .requested = "cpu/cycles/P",
								     .precise_ip = 2,
								     .throttled = 3,
								     .has_stacks = true,
								     .count = 1000,
								     .enabled_ns = 500,
								     .running_ns = 500 });
	profile_builder_event(builder,
			      &(struct profile_event_info){ .name = "cpu/instructions,time=0/",
							    .has_stacks = both_have_stacks,
							    .count = 1000,
							    .enabled_ns = 500,
							    .running_ns = 250 });
	sketch_add(builder, 0, task, "main|stalls", 8, 800);
	sketch_add(builder, 0, task, "main|flies", 2, 200);
	sketch_add(builder, 1, task, "main|stalls", 2, 200);
	sketch_add(builder, 1, task, "main|flies", 7, 700);
	sketch_add(builder, 1, task, "main|rare", 1, 100);
	return profile_builder_finish(builder);
}

TEST(ratios_and_counts_make_up_for_multiplexing)
{
	auto_free(profile) struct profile *profile = cycles_and_instructions(true);
	struct report_options options = sketch_options("symbol");

	options.ratio = "cpu/instructions,time=0/ / cpu/cycles/P";
	options.counts = options.show_samples = true;
	options.percent_limit = 5;
	auto_mem char *table = sketch_report(profile, options, FORMAT_TABLE);
	auto_mem char *json = sketch_report(profile, options, FORMAT_JSON);

	assert_golden("counts.txt", table);
	assert_golden("counts.json", json);
	assert_contains(table, "7.000       7.000  [.] flies");
	assert_contains(table, "2.000 insn per cycle");
}

TEST(totals_have_no_ratio_if_one_event_lacks_stacks)
{
	auto_free(profile) struct profile *profile = cycles_and_instructions(false);
	struct report_options options = sketch_options("symbol");
	const struct profile_event *pair[2];
	struct error err;

	options.ratio = "cpu/instructions,time=0//cpu/cycles";
	auto_mem char *table = sketch_report(profile, options, FORMAT_TABLE);

	assert_contains(table, " -       0.500  [.] stalls");
	assert_int_equal(report_find_ratio(profile, "faults/cpu/cycles", pair, &err), -1);
	assert_contains(err.message, "cpu/cycles/pp");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_formats_filter_alike_and_shares_stay_absolute),
		cmocka_unit_test(relative_shares_and_empty_selections),
		cmocka_unit_test(the_parent_is_the_match_nearest_the_leaf),
		cmocka_unit_test(units_containers_and_inclusive),
		cmocka_unit_test(a_foreign_profile_shows_only_what_it_knows),
		cmocka_unit_test(ratios_and_counts_make_up_for_multiplexing),
		cmocka_unit_test(totals_have_no_ratio_if_one_event_lacks_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
