#include "report/page_tree.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/amounts.h"
#include "report/flame_notices.h"
#include "report/flame_tree.h"
#include "report/page_parts.h"
#include "report/page_values.h"
#include "report/sites.h"

#define SUMS_OF_FUNCTION 4

static const char *const kind_names[] = {
	[FLAME_USER] = "user",	   [FLAME_KERNEL] = "kernel", [FLAME_JIT] = "jit",
	[FLAME_MARKER] = "marker", [FLAME_TASK] = "task",     [FLAME_ROOT] = "root",
};

static json_t *json_printable(const char *text)
{
	auto_mem char *printable = text_printable(text);

	return must_have(json_string(printable));
}

static json_t *notices_json(const notice_list *notices)
{
	json_t *sentences = must_have(json_array());

	vector_for_each(notice, notices)
		json_array_append_new(sentences, json_printable(*notice));
	return sentences;
}

/* What a weight of 1 is in a span of history. A single run is better told in seconds. */
static double cores_each(const struct flame_side *side, const struct report_options *options)
{
	double seconds = amounts_of(side->profile, side->event, options->value).cpu_seconds_each;

	return side->recorded_ns ? seconds * NS_PER_SECOND / side->recorded_ns : 0;
}

static json_t *recording_json(const struct flame_side *side, bool is_compared,
			      const struct report_options *options)
{
	const struct profile_event *event = side->event;
	json_t *object = must_have(json_object());
	auto_notices notice_list notices = { 0 };

	/* A single profile's calls get a histogram. */
	if (is_compared)
		flame_notices_add_calls(&notices, side, options);
	flame_notices_add(&notices, side, options);
	/* The page tells a span's time itself, in its reader's zone. */
	json_put(object, "title", json_printable(side->recorded_ns ? "" : side->title));
	json_put(object, "event", json_printable(event->info.name));
	json_put(object, "unit", json_printable(flame_unit(event, options)));
	json_put(object, "weight",
		 json_count(report_weight(options, event->reported, event->weight)));
	json_put(object, "samples", json_count(event->reported));
	json_put(object, "start_ms", json_count(side->profile->start_time_ns / 1000000));
	json_put(object, "duration_ns", json_count(flame_side_duration_ns(side)));
	json_put(object, "cores_each", json_real(cores_each(side, options)));
	json_put(object, "notices", notices_json(&notices));
	return object;
}

static json_t *function_json(const struct flame_function *function, bool inlined)
{
	auto_mem char *label = flame_short_name(function);
	const char *kind = function->kind > FLAME_ROOT ? language_names[function->kind - FLAME_ROOT]
						       : kind_names[function->kind];

	return json_pack("[sssis*]", function->name, function->file, kind, inlined,
			 strcmp(label, function->name) ? label : NULL);
}

/* Twice the function's place in the tree, plus one if a table gives its inlined copies a row. */
static uint32_t row_of(const struct flame_tree *tree, const struct flame_node *node,
		       const struct report_options *options)
{
	bool has_language = tree->functions[node->function].kind > FLAME_ROOT;

	return 2U * node->function + (node->inlined && inlined_has_own_row(options, has_language));
}

/* Returns the list, and fills in the place of each row_of() in it. */
static json_t *list_functions(const struct flame_tree *tree, const struct report_options *options,
			      uint32_t *places)
{
	json_t *list = must_have(json_array());

	for (uint32_t i = 0; i < tree->node_count; i++)
		places[row_of(tree, &tree->nodes[i], options)] = true;
	for (uint32_t row = 0; row < 2 * tree->function_count; row++) {
		if (!places[row])
			continue;
		places[row] = json_array_size(list);
		json_array_append_new(list,
				      must_have(function_json(&tree->functions[row / 2], row % 2)));
	}
	return list;
}

static void print_column(const char *key, const number_list *numbers, FILE *out)
{
	fprintf(out, ",\n\"%s\":", key);
	page_print_numbers(numbers, out);
}

/* The nodes in their order, cut into runs that end where there are samples, or at an empty root. */
static void print_stacks(const struct flame_tree *tree, FILE *out)
{
	auto_vector number_list shared = { 0 }, added = { 0 }, weights = { 0 }, seconds = { 0 };

	for (uint32_t first = 0, i = 0; i < tree->node_count; i++) {
		const struct flame_amount *self = &tree->nodes[i].self;

		if (!self->weight && !self->second && i + 1 < tree->node_count)
			continue;
		vector_push(&shared, tree->nodes[first].depth);
		vector_push(&added, i + 1 - first);
		vector_push(&weights, self->weight);
		vector_push(&seconds, self->second);
		first = i + 1;
	}
	print_column("shared", &shared, out);
	print_column("added", &added, out);
	print_column("weights", &weights, out);
	print_column("seconds", &seconds, out);
}

/* The page could sum these, but would keep its first picture waiting. */
static void print_function_sums(const struct flame_tree *tree, const number_list *nodes,
				size_t function_count, FILE *out)
{
	auto_mem uint32_t *times_on_path = xcalloc(function_count, sizeof(*times_on_path));
	auto_vector number_list path = { 0 }, sums = { 0 };

	vector_resize(&sums, SUMS_OF_FUNCTION * function_count);
	for (size_t i = 0; i < nodes->size; i++) {
		const struct flame_node *node = &tree->nodes[i];
		uint64_t function = nodes->items[i] / 2;
		uint64_t *sum = &sums.items[SUMS_OF_FUNCTION * function];

		while (path.size > node->depth)
			times_on_path[path.items[--path.size]]--;
		vector_push(&path, function);
		sum[0] += node->self.weight;
		sum[1] += node->self.second;
		if (!times_on_path[function]++) {
			sum[2] += node->total.weight;
			sum[3] += node->total.second;
		}
	}
	print_column("function_sums", &sums, out);
}

static void print_tree(const struct flame_tree *tree, const struct report_options *options,
		       FILE *out)
{
	auto_mem uint32_t *places = xcalloc(2UL * tree->function_count, sizeof(*places));
	json_t *functions = list_functions(tree, options, places);
	auto_vector number_list nodes = { 0 };
	bool has_inlined = false;

	vector_reserve(&nodes, tree->node_count);
	for (uint32_t i = 0; i < tree->node_count; i++) {
		const struct flame_node *node = &tree->nodes[i];

		vector_push(&nodes, 2UL * places[row_of(tree, node, options)] + node->inlined);
		has_inlined |= node->inlined;
	}
	fprintf(out, "\"whole\":[%" PRIu64 ",%" PRIu64 "],\"has_inlined\":%s", tree->whole.weight,
		tree->whole.second, has_inlined ? "true" : "false");
	print_column("nodes", &nodes, out);
	print_stacks(tree, out);
	print_function_sums(tree, &nodes, json_array_size(functions), out);
	fputs(",\n\"functions\":", out);
	page_print_packed_json(functions, out);
}

void page_print_event(const struct flame_side *side, const struct report_options *options,
		      FILE *out)
{
	auto_free(flame_tree) struct flame_tree *tree = flame_tree_new(side, NULL, options);

	fputs("{\"recordings\":", out);
	page_print_json(json_pack("[o]", recording_json(side, false, options)), out);
	fputs(",\n", out);
	print_tree(tree, options, out);
	if (page_has_parts(side->profile)) {
		fputs(",\n\"parts\":", out);
		page_print_parts(tree, side, options, out);
	}
	fputc('}', out);
}

void page_print_comparison(const struct flame_comparison *comparison,
			   const struct report_options *options, FILE *out)
{
	auto_free(flame_tree) struct flame_tree *tree = flame_tree_compare(comparison, options);

	fputs("{\"recordings\":", out);
	page_print_json(json_pack("[oo]", recording_json(&comparison->after, true, options),
				  recording_json(&comparison->before, true, options)),
			out);
	fputs(",\n\"comparison\":", out);
	page_print_json(json_pack("{s:o, s:o, s:b}", "total",
				  json_printable(comparison->total ?: ""), "notices",
				  notices_json(&comparison->notices), "is_absolute",
				  comparison->old_total != 0),
			out);
	fputs(",\n", out);
	print_tree(tree, options, out);
	fputc('}', out);
}
