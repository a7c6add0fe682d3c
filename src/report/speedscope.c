/* speedscope's own format: a sampled profile for each event, with one sample for each stack. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/flame_notices.h"
#include "report/flame_tree.h"
#include "report/formats.h"
#include "report/json_values.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static const char *unit_of(const struct profile_event *event, const struct report_options *options)
{
	static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!strcmp(flame_unit(event, options), known[i]))
			return known[i];
	}
	return "none";
}

/* The format has no place for losses but the profile's name. */
static json_t *name_of(const struct profile_event *event)
{
	auto_mem char *name = text_printable(event->info.name);
	uint64_t lost = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		lost += event->losses[i].count;
	return lost ? json_sprintf("%s (lost samples: %" PRIu64 ")", name, lost)
		    : json_string(name);
}

/* Adds the tree's functions to the frames that all events share. Returns their indexes there. */
static uint32_t *share_frames(const struct flame_tree *tree, struct intern *frames)
{
	uint32_t *indexes = xcalloc(tree->function_count, sizeof(*indexes));

	for (uint32_t i = 0; i < tree->function_count; i++) {
		const struct flame_function *function = &tree->functions[i];

		if (function->kind == FLAME_ROOT)
			continue;

		json_auto_t *frame = must_have(json_pack("{ssss*}", "name", function->name, "file",
							 *function->file ? function->file : NULL));
		auto_mem char *text =
			must_have(json_dumps(frame, JSON_COMPACT | JSON_ENSURE_ASCII));

		indexes[i] = intern_add_string(frames, text);
	}
	return indexes;
}

static void print_samples(const struct flame_tree *tree, struct intern *frames, FILE *out)
{
	auto_mem uint32_t *indexes = share_frames(tree, frames);
	auto_mem uint32_t *path = xcalloc(tree->depth + 1UL, sizeof(*path));
	const char *separator = "";

	for (uint32_t i = 1; i < tree->node_count && !ferror(out); i++) {
		const struct flame_node *node = &tree->nodes[i];

		path[node->depth] = indexes[node->function];
		if (!node->self.weight)
			continue;
		fputs(separator, out);
		for (uint32_t depth = 1; depth <= node->depth; depth++)
			fprintf(out, "%c%u", depth == 1 ? '[' : ',', path[depth]);
		fputc(']', out);
		separator = ",";
	}
}

static void print_weights(const struct flame_tree *tree, FILE *out)
{
	const char *separator = "";

	for (uint32_t i = 1; i < tree->node_count; i++) {
		if (tree->nodes[i].self.weight) {
			fprintf(out, "%s%" PRIu64, separator, tree->nodes[i].self.weight);
			separator = ",";
		}
	}
}

static void print_event(const struct flame_side *side, const struct report_options *options,
			struct intern *frames, FILE *out)
{
	auto_free(flame_tree) struct flame_tree *tree = flame_tree_new(side, NULL, options);
	json_auto_t *name = must_have(name_of(side->event));

	fputs("{\"type\":\"sampled\",\"name\":", out);
	json_dumpf(name, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
		unit_of(side->event, options), tree->nodes[0].total.weight);
	print_samples(tree, frames, out);
	fputs("],\"weights\":[", out);
	print_weights(tree, out);
	fputs("]}", out);
}

int report_speedscope(const struct profile *profile, const struct report_options *options,
		      FILE *out, struct error *err)
{
	auto_intern struct intern frames = { 0 }; /* each as JSON */
	const struct profile_event *active;

	if (report_find_event(profile, options->event, &active, err) < 0)
		return -1;
	fprintf(out,
		"{\"$schema\":\"" SCHEMA "\",\"exporter\":\"bpfprof\",\"activeProfileIndex\":%td,"
		"\"profiles\":[",
		active - profile->events);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		fputs(i ? "," : "", out);
		print_event(&(struct flame_side){ profile, &profile->events[i], "",
						  options->recorded_ns },
			    options, &frames, out);
	}
	fputs("],\"shared\":{\"frames\":[", out);
	for (uint32_t i = 0; i < frames.count; i++)
		fprintf(out, "%s%s", i ? "," : "", intern_string(&frames, i));
	fputs("]}}\n", out);
	return 0;
}
