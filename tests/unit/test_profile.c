#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/labels.h"
#include "profile/merge.h"
#include "profile/stacks.h"
#include "sketch.h"

TEST(equal_things_are_one_and_their_samples_add_up)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task task = { .pid = 1, .tid = 2, .cpu = 3, .comm = "cut\xe2\x82" };

	for (int i = 0; i < 2; i++)
		assert_int_equal(
			profile_builder_event(builder, &(struct profile_event_info){ .name = "e" }),
			i);
	sketch_add(builder, 1, task, "main|outer+inner", 1, 10);
	sketch_add(builder, 1, task, "main|outer+inner", 2, 20);
	profile_builder_add_loss(builder, 1, "z", 1);
	profile_builder_add_loss(builder, 1, "a", 2);
	profile_builder_add_loss(builder, 1, "z", 3);

	auto_free(profile) struct profile *profile = profile_builder_finish(builder);
	const struct profile_event *event = &profile->events[1];
	const struct profile_frame *leaf =
		&profile->frames[stack_leaf(profile, event->samples[0].stack)];

	assert_int_equal(profile->events[0].sample_count, 0);
	assert_int_equal(event->sample_count, 1);
	assert_int_equal(event->reported, 3);
	assert_int_equal(event->weight, 30);
	assert_string_equal(event->losses[0].reason, "a");
	assert_int_equal(event->losses[1].count, 4);
	assert_int_equal(profile->frame_count, 2);
	assert_int_equal(leaf->line_count, 2);
	assert_string_equal(profile->functions[leaf->lines[0].function].name, "inner");
	assert_string_equal(label_text(profile, 0, LABEL_COMM), "cut\xef\xbf\xbd");
	assert_string_equal(label_text(profile, 0, LABEL_CGROUP), "");
}

TEST(many_stacks_survive_growth)
{
	struct profile_builder *builder = profile_builder_new();
	uint32_t mapping = profile_builder_mapping(builder, &(struct profile_mapping){ 0 });
	static uint32_t stacks[100001];
	const uint64_t base = 0xffffffff81000000;

	for (uint32_t i = 0; i < 100000; i++) {
		uint32_t frame = profile_builder_frame(
			builder, &(struct profile_frame){ base + i, mapping, 0, NULL });

		stacks[i] = profile_builder_stack(builder, (uint32_t[]){ frame, 0, 0 }, 1 + i % 3);
	}
	stacks[100000] = profile_builder_stack(builder, NULL, 0);

	auto_free(profile) struct profile *profile = profile_builder_finish(builder);

	for (uint32_t i = 0; i < 100000; i++) {
		const struct profile_frame *leaf = &profile->frames[stack_leaf(profile, stacks[i])];

		assert_int_equal(stack_depth(profile, stacks[i]), 1 + i % 3);
		assert_int_equal(leaf->address, base + i);
		assert_int_equal(leaf->line_count, 1);
	}
	assert_int_equal(stack_depth(profile, stacks[100000]), 1);
}

TEST(an_adopted_tree_may_repeat_nodes_and_have_unused_ones)
{
	struct profile_builder *builder = profile_builder_new();
	uint32_t a = profile_builder_marker(builder, "a"), b = profile_builder_marker(builder, "b");
	uint32_t labels = profile_builder_task(builder, &(struct profile_task){ .comm = "app" });
	const struct tree_node nodes[] = {
		{ NO_NODE, a }, { NO_NODE, a }, { 0, b }, { 1, a }, { 1, b }
	};
	struct prefix_tree tree = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		vector_push(&tree.nodes, nodes[i]);
	profile_builder_adopt_stacks(builder, &tree);
	profile_builder_event(builder,
			      &(struct profile_event_info){ .name = "e", .has_stacks = true });
	profile_builder_add_sample(builder, 0, &(struct profile_sample){ labels, 2, 1, 1 });
	profile_builder_add_sample(builder, 0, &(struct profile_sample){ labels, 4, 1, 2 });
	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ labels, profile_builder_node(builder, 0, a), 1, 4 });

	auto_free(profile) struct profile *profile = profile_builder_finish(builder);
	auto_mem char *folded = sketch_report(profile, report_options_default(), FORMAT_FOLDED);
	auto_mem char *json = sketch_report(profile, sketch_options("symbol"), FORMAT_JSON);

	assert_string_equal(folded, "app;a;a 4\napp;a;b 3\n");
	assert_contains(json, "\"self\": 4, \"total\": 7");
	assert_contains(json, "\"self\": 3, \"total\": 3");
}

static struct profile *interval_with_new_stacks(int interval)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task task = { .comm = "app" };

	profile_builder_event(builder, &(struct profile_event_info){ .name = "e", .taken = 300 });
	sketch_add(builder, 0, task, "main|hot", 100, 1000);
	for (int i = 0; i < 200; i++) {
		auto_mem char *stack = xasprintf("main|cold|f%d_%d|g", interval, i);

		sketch_add(builder, 0, task, stack, 1, 10);
	}
	return profile_builder_finish(builder);
}

TEST(a_bounded_sum_folds_rare_stacks_and_counts_each_sample_once)
{
	const size_t limit = 128 << 10;
	struct profile_merger *merger =
		profile_merger_new((struct merge_options){ .max_bytes = limit });
	struct error err;

	for (int i = 0; i < 100; i++) {
		auto_free(profile) struct profile *interval = interval_with_new_stacks(i);

		assert_int_equal(profile_merger_add(merger, interval, &err), 0);
		assert_in_range(profile_merger_bytes(merger), 1, limit);
	}

	auto_free(profile) struct profile *sum = profile_merger_finish(merger);
	const struct profile_event *event = sum->events;
	auto_mem char *folded = sketch_report(sum, report_options_default(), FORMAT_FOLDED);
	auto_mem char *table = sketch_report(sum, report_options_default(), FORMAT_TABLE);
	auto_mem char *header = xasprintf("# Folded stacks: %lu (", event->info.folded);
	uint64_t marked = 0;

	for (size_t i = 0; i < event->sample_count; i++) {
		if (frame_is_marker(sum, stack_leaf(sum, event->samples[i].stack), FOLDED_NAME))
			marked += event->samples[i].count;
	}
	assert_int_equal(event->reported, 30000);
	assert_int_equal(event->info.taken, 30000);
	assert_int_equal(event->weight, 300000);
	assert_int_equal(event->info.folded, marked);
	assert_in_range(marked, 15000, 19999);
	assert_contains(folded, "app;main;hot 100000\n");
	assert_contains(folded, "app;main;cold;[folded] ");
	assert_contains(table, header);
}

static bool names_mean_the_same(const char *a, const char *b)
{
	auto_event_desc struct event_desc left = event_desc_from_names(a, a, false);
	auto_event_desc struct event_desc right = event_desc_from_names(b, b, false);

	return same_event(&left, &right);
}

TEST(precision_and_rate_do_not_make_another_event)
{
	assert_true(names_mean_the_same("cycles:ppp", "cycles"));
	assert_true(names_mean_the_same("cpu-clock/period=250000/pp", "cpu-clock/freq=99/p"));
	assert_true(names_mean_the_same("cycles/period=9/u", "cycles:uP"));
	assert_true(names_mean_the_same("cpu/event=0x3c,period=5/", "cpu/event=0x3c/p"));
	assert_true(names_mean_the_same("sched:sched_switch/period=2/", "sched:sched_switch"));
	assert_false(names_mean_the_same("cycles:u", "cycles"));
	assert_false(names_mean_the_same("cycles:G", "cycles:H"));
	assert_false(names_mean_the_same("cpu/event=0x3c/", "cpu/event=0xc0/"));
	assert_false(names_mean_the_same("cpu_core/cycles/", "cpu_atom/cycles/"));
	assert_false(names_mean_the_same("mem:0x10/8:w", "mem:0x10/8:r"));
}

TEST(a_label_does_not_say_what_an_event_is)
{
	auto_event_desc struct event_desc faults = event_desc_from_names(
		"cpu-clock-faults", "page-faults/name=cpu-clock-faults/", false);
	auto_event_desc struct event_desc clock =
		event_desc_from_names("tick", "cpu-clock/name=tick/u", false);

	assert_int_equal(faults.kind, EVENT_OCCURRENCES);
	assert_int_equal(clock.kind, EVENT_CPU_TIME);
	assert_string_equal(clock.label, "tick");
	assert_int_equal(clock.excludes, EXCLUDES_KERNEL);
}

TEST(the_help_lists_every_format)
{
	char choices[200] = "", *end = choices;
	struct error err;

	for (enum report_format format = FORMAT_TABLE, found; format < FORMAT_END; format++) {
		const struct format_info *info = format_info(format);

		end = stpcpy(stpcpy(end, " "), info->name);
		assert_contains(FORMAT_NAMES_IN_WORDS, info->name);
		for (size_t i = 0; i < ARRAY_SIZE(info->suffixes) && info->suffixes[i]; i++) {
			assert_contains(FORMAT_SUFFIXES_IN_WORDS, info->suffixes[i]);
			assert_int_equal(report_format_of_path(info->suffixes[i], &found, &err), 0);
			assert_int_equal(found, format);
		}
	}
	assert_string_equal(choices + 1, FORMAT_CHOICES);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_cgroup_names_its_unit_and_container)
{
	static const char *const cases[][3] = {
		{ "/", "", "" },
		{ "/system.slice", "", "" },
		{ "/system.slice/nginx.service/workers", "nginx.service", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "" },
		{ "/user.slice/user@1000.service/app.slice/ed.service", "ed.service", "" },
		{ "/docker/" ID, "", ID },
		{ "/docker/" ID "0", "", "" },
		{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID },
		{ "/kubepods/burstable/pod12-34/" ID, "", ID },
		{ "/kubepods/pod12-34/crio-" ID, "", ID },
		{ "/kubepods.slice/cri-containerd-" ID ".scope/init.scope", "init.scope", ID },
		{ "/containerd.service/pod1.slice:cri-containerd:" ID, "containerd.service", ID },
		{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID },
		{ "/libpod_parent/libpod-conmon-" ID, "", "" },
		{ "/lxc.payload.web/system.slice/cron.service", "cron.service", "web" },
		{ "/lxc/101/ns", "", "101" },
		{ "/lxc.monitor.web", "", "" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct profile_builder *builder = profile_builder_new();

		profile_builder_task(builder, &(struct profile_task){ .cgroup = cases[i][0] });

		auto_free(profile) struct profile *profile = profile_builder_finish(builder);
		assert_string_equal(label_text(profile, 0, LABEL_UNIT), cases[i][1]);
		assert_string_equal(label_text(profile, 0, LABEL_CONTAINER), cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_things_are_one_and_their_samples_add_up),
		cmocka_unit_test(many_stacks_survive_growth),
		cmocka_unit_test(an_adopted_tree_may_repeat_nodes_and_have_unused_ones),
		cmocka_unit_test(a_bounded_sum_folds_rare_stacks_and_counts_each_sample_once),
		cmocka_unit_test(precision_and_rate_do_not_make_another_event),
		cmocka_unit_test(a_label_does_not_say_what_an_event_is),
		cmocka_unit_test(the_help_lists_every_format),
		cmocka_unit_test(a_cgroup_names_its_unit_and_container),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
