#include "unit.h"

#include "sketch.h"

TEST(equal_things_are_one_and_their_samples_add_up)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task task = { 1, 2, 3, "cut\xe2\x82", NULL };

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
	const struct profile_frame *leaf = &profile->frames[profile->stacks[0].frames[0]];

	assert_int_equal(profile->events[0].sample_count, 0);
	assert_int_equal(event->sample_count, 1);
	assert_int_equal(event->reported, 3);
	assert_int_equal(event->weight, 30);
	assert_string_equal(event->losses[0].reason, "a");
	assert_int_equal(event->losses[1].count, 4);
	assert_int_equal(profile->frame_count, 2);
	assert_int_equal(leaf->line_count, 2);
	assert_string_equal(profile->functions[leaf->lines[0].function].name, "inner");
	assert_string_equal(profile->tasks[0].comm, "cut\xef\xbf\xbd");
	assert_string_equal(profile->tasks[0].cgroup, "");
}

TEST(many_stacks_survive_growth)
{
	struct profile_builder *builder = profile_builder_new();
	uint32_t mapping = profile_builder_mapping(builder, &(struct profile_mapping){ 0 });
	const uint64_t base = 0xffffffff81000000;

	for (uint32_t i = 0; i < 100000; i++) {
		uint32_t frame = profile_builder_frame(
			builder, &(struct profile_frame){ base + i, mapping, 0, NULL });

		assert_int_equal(
			profile_builder_stack(builder, (uint32_t[]){ frame, 0, 0 }, 1 + i % 3), i);
	}
	profile_builder_stack(builder, NULL, 0);

	auto_free(profile) struct profile *profile = profile_builder_finish(builder);

	for (uint32_t i = 0; i < 100000; i++) {
		const struct profile_frame *leaf = &profile->frames[profile->stacks[i].frames[0]];

		assert_int_equal(profile->stacks[i].depth, 1 + i % 3);
		assert_int_equal(leaf->address, base + i);
		assert_int_equal(leaf->line_count, 1);
	}
	assert_int_equal(profile->stacks[100000].depth, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_things_are_one_and_their_samples_add_up),
		cmocka_unit_test(many_stacks_survive_growth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
