#include "unit.h"

#include "profile/labels.h"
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
		cmocka_unit_test(a_cgroup_names_its_unit_and_container),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
