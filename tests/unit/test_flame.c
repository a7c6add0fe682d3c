#include <string.h>

#include "report/flame_tree.h"
#include "sketch.h"
#include "unit.h"

static struct profile *lossy_profile(void)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task task = { .pid = 7, .tid = 8, .cpu = 1, .comm = "app" };

	profile_builder_event(builder, &(struct profile_event_info){ .name = "cpu-clock",
								     .requested = "cycles",
								     .replaced = true,
								     .taken = 100000,
								     .count = 1000,
								     .unsampled = 500 });
	sketch_add(builder, 0, task, "main|copy", 50000, 300);
	sketch_add(builder, 0, task, "main|l:copy", 24999, 200);
	profile_builder_add_loss(builder, 0, "buffer full", 25000);
	profile_builder_add_loss(builder, 0, "rare", 1);
	return profile_builder_finish(builder);
}

TEST(test_every_picture_tells_of_losses)
{
	auto_free(profile) struct profile *profile = lossy_profile();
	struct report_options options = report_options_default();
	auto_mem char *html = sketch_report(profile, options, FORMAT_HTML);
	auto_mem char *svg = sketch_report(profile, options, FORMAT_SVG);
	auto_mem char *speedscope = sketch_report(profile, options, FORMAT_SPEEDSCOPE);

	for (int i = 0; i < 2; i++) {
		const char *text = i ? svg : html;

		assert_contains(text, "Lost samples: 25000 (25.00%), buffer full.");
		assert_contains(text, "Unsampled: 50.00%");
		assert_contains(text, "'cycles' was requested, 'cpu-clock' was used.");
		assert_contains(text, "Recorded without call stacks.");
	}
	assert_contains(svg, "Lost samples: 1 (&lt;0.01%), rare.");
	assert_contains(speedscope, "cpu-clock (lost samples: 25001)");
}

/* `expected` has each node in preorder, as depth:name=total. */
static void assert_tree(const char *sort_keys, const char *expected)
{
	auto_free(profile) struct profile *profile = lossy_profile();
	struct report_options options = sketch_options(sort_keys);
	auto_free(flame_tree) struct flame_tree *tree = flame_tree_new(
		&(struct flame_side){ profile, profile->events, "", 0 }, NULL, &options);
	char text[200] = "";

	for (uint32_t i = 0; i < tree->node_count; i++) {
		const struct flame_node *node = &tree->nodes[i];

		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%u:%s=%u",
			 i ? " " : "", node->depth, tree->functions[node->function].name,
			 (unsigned int)node->total.weight);
	}
	assert_string_equal(text, expected);
}

TEST(test_sort_keys_choose_the_frames)
{
	assert_tree("comm,dso,symbol", "0:all=500 1:app=500 2:main=500 3:copy=300 3:copy=200");
	assert_tree("symbol", "0:all=500 1:main=500 2:copy=500");
	assert_tree("cpu,tid", "0:all=500 1:cpu 1=500 2:tid 8=500 3:main=500 4:copy=500");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_picture_tells_of_losses),
		cmocka_unit_test(test_sort_keys_choose_the_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
