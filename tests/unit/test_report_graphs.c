#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "report/call_graph.h"
#include "sketch.h"

#define DEEPEST 4096
#define DRAWN_STACKS 40
#define DRAWN_DEPTH 9

static struct report_options graph_options(const char *graph)
{
	struct report_options options = sketch_options("symbol");
	struct error err;

	assert_int_equal(report_parse_graph(graph, &options, &err), 0);
	return options;
}

static struct profile *example(const char *const *stacks, const uint64_t *weights)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_event(builder,
			      &(struct profile_event_info){ .name = "e", .has_stacks = true });
	for (size_t i = 0; stacks[i]; i++)
		sketch_add(builder, 0, (struct profile_task){ .comm = "app" }, stacks[i], 1,
			   weights[i]);
	return profile_builder_finish(builder);
}

static struct profile *two_callers(void)
{
	return example((const char *[]){ "main|big|work", "main|big|work|k:read+copy",
					 "main|small|work", "main|small", "main|tiny", NULL },
		       (const uint64_t[]){ 400, 200, 300, 99, 1 });
}

TEST(graphs_match_the_golden_files)
{
	static const char *const cases[][2] = {
		{ "graph", "graph.txt" },
		{ "fractal, Callee", "fractal.txt" },
		{ "25%,flat", "flat.txt" },
	};
	auto_free(profile) struct profile *profile = two_callers();
	auto_mem char *json = sketch_report(profile, graph_options("graph,25"), FORMAT_JSON);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_mem char *text =
			sketch_report(profile, graph_options(cases[i][0]), FORMAT_TABLE);

		assert_golden(cases[i][1], text);
	}
	assert_golden("graph.json", json);
}

TEST(wrong_graph_options_advise)
{
	struct report_options options = report_options_default();
	struct error err;

	assert_int_equal(report_parse_graph("fractl", &options, &err), -1);
	assert_contains(err.message, "did you mean 'fractal'?");
	assert_int_equal(report_parse_graph("graph,101", &options, &err), -1);
	assert_int_equal(report_parse_graph("graph,1,2", &options, &err), -1);
	assert_int_equal(options.graph.kind, GRAPH_NONE);
}

/* Functions are single letters, and stacks are strings of them, root first. */
struct drawn {
	char letters[DRAWN_DEPTH + 1];
	uint64_t weight;
};

static struct profile *draw(struct drawn *drawn, unsigned int seed)
{
	char texts[DRAWN_STACKS][2 * DRAWN_DEPTH];
	const char *stacks[DRAWN_STACKS + 1] = { 0 };
	uint64_t weights[DRAWN_STACKS];

	for (size_t i = 0; i < DRAWN_STACKS; i++) {
		size_t depth = 1 + rand_r(&seed) % DRAWN_DEPTH;

		drawn[i] = (struct drawn){ .weight = 1 + rand_r(&seed) % 9 };
		for (size_t level = 0; level < depth; level++) {
			texts[i][2 * level] = drawn[i].letters[level] = "aaabbc"[rand_r(&seed) % 6];
			texts[i][2 * level + 1] = level + 1 < depth ? '|' : '\0';
		}
		stacks[i] = texts[i];
		weights[i] = drawn[i].weight;
	}
	return example(stacks, weights);
}

/* The weight of the row's chains that start with `path`, or with `exactly` that are it. */
static uint64_t naive_weight(const struct drawn *drawn, const struct report_options *options,
			     char row, const char *path, bool exactly)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < DRAWN_STACKS; i++) {
		size_t depth = strlen(drawn[i].letters);
		char text[DRAWN_DEPTH + 1] = "";

		for (size_t n = 0; n < depth; n++)
			text[n] = drawn[i].letters[options->graph.order == GRAPH_ORDER_CALLER
							   ? n
							   : depth - 1 - n];

		const char *chain = drawn[i].letters[depth - 1] == row ? text
				    : options->children		       ? strchr(text, row)
								       : NULL;

		if (chain && !strncmp(chain, path, strlen(path) + exactly))
			weight += drawn[i].weight;
	}
	return weight;
}

/* How many of the path's continuations a graph must show. */
static size_t naive_nodes(const struct drawn *drawn, const struct report_options *options, char row,
			  const char *path, uint64_t whole)
{
	uint64_t above = naive_weight(drawn, options, row, path, false);
	enum graph_kind kind = options->graph.kind;
	size_t count = 0;

	for (const char *letter = "abc"; *letter; letter++) {
		auto_mem char *longer = xasprintf("%s%c", path, *letter);
		uint64_t weight = naive_weight(drawn, options, row, longer, false);
		uint64_t own = kind == GRAPH_FLAT ? naive_weight(drawn, options, row, longer, true)
						  : weight;
		uint64_t base = kind == GRAPH_FRACTAL ? above : whole;

		if (!weight || percent_of(weight, base) < options->graph.min_percent)
			continue;
		count += own && percent_of(own, base) >= options->graph.min_percent;
		count += naive_nodes(drawn, options, row, longer, whole);
	}
	return count;
}

static void check_graph(const struct drawn *drawn, const struct report_options *options,
			struct call_graphs *graphs, const branch_list *branches, char row,
			uint64_t whole)
{
	bool flat = options->graph.kind == GRAPH_FLAT;
	size_t starts[DRAWN_DEPTH + 1] = { 0 }, nodes = 0;
	char path[DRAWN_DEPTH + 1];

	vector_for_each(branch, branches) {
		size_t length = starts[branch->level];

		for (uint32_t i = 0; i < branch->length; i++) {
			path[length++] =
				*call_graphs_function(graphs, branch->functions[i])->symbol;
			path[length] = '\0';
			if (flat && i + 1 < branch->length)
				continue;
			assert_int_equal(branch->weight,
					 naive_weight(drawn, options, row, path, flat));
			nodes++;
		}
		starts[branch->level + 1] = length;
	}
	assert_int_equal(nodes, naive_nodes(drawn, options, row, "", whole));
}

TEST(graphs_equal_a_naive_count)
{
	for (unsigned int round = 0; round < 144; round++) {
		struct report_options options = sketch_options("symbol");
		auto_vector branch_list branches = { 0 };
		struct drawn drawn[DRAWN_STACKS];

		options.graph = (struct graph_options){ GRAPH_GRAPH + round % 3,
							GRAPH_ORDER_CALLER + round / 3 % 2,
							round / 6 % 4 * 3 };
		options.children = round / 24 % 2;
		auto_free(profile) struct profile *profile = draw(drawn, round);
		auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, &options);
		auto_free(histogram) struct histogram *histogram =
			histogram_new(keys, profile->events);
		auto_free(call_graphs) struct call_graphs *graphs =
			call_graphs_new(keys, histogram);

		assert_true(histogram->rows.size > 1);
		vector_for_each(row, &histogram->rows) {
			call_graphs_of_row(graphs, row, &branches);
			check_graph(drawn, &options, graphs, &branches,
				    *row_value(keys, row, SORT_SYMBOL).text, histogram->weight);
		}
	}
}

TEST(a_recursion_that_branches_at_every_depth_has_short_lines)
{
	struct profile_builder *builder = profile_builder_new();
	uint32_t task = profile_builder_task(builder, &(struct profile_task){ 0 });
	uint32_t frames[DEEPEST];

	profile_builder_event(builder,
			      &(struct profile_event_info){ .name = "e", .has_stacks = true });
	for (uint32_t depth = 1; depth <= DEEPEST; depth++) {
		frames[depth - 1] = profile_builder_marker(builder, "again");
		profile_builder_add_sample(
			builder, 0,
			&(struct profile_sample){
				task, profile_builder_stack(builder, frames, depth), 1, 1 });
	}

	auto_free(profile) struct profile *profile = profile_builder_finish(builder);
	auto_mem char *text = sketch_report(profile, graph_options("graph,0"), FORMAT_TABLE);
	size_t names = 0;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		assert_true(strlen(line) < 320);
		names += strstr(line, "again") != NULL;
	}
	assert_int_equal(names, 1 + DEEPEST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(graphs_match_the_golden_files),
		cmocka_unit_test(wrong_graph_options_advise),
		cmocka_unit_test(graphs_equal_a_naive_count),
		cmocka_unit_test(a_recursion_that_branches_at_every_depth_has_short_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
