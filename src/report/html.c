/*
 * The interactive page: page/page.html with the files that it names put inside it, and the profile
 * as JSON, in the form that page/profile.js describes.
 */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/language.h"
#include "report/assets.h"
#include "report/flame_notices.h"
#include "report/flame_tree.h"
#include "report/formats.h"
#include "report/json_values.h"
#include "report/page_parts.h"
#include "report/sites.h"

#define TEMPLATE "page.html"
#define DATA_TAG "<script id=\"profile\" type=\"application/json\">"

static const char *const kind_names[] = {
	[FLAME_USER] = "user",	   [FLAME_KERNEL] = "kernel", [FLAME_JIT] = "jit",
	[FLAME_MARKER] = "marker", [FLAME_TASK] = "task",     [FLAME_ROOT] = "root",
};

/* Lines of the template that start so are replaced by the file that they name. */
static const struct {
	const char *start, *element;
} references[] = {
	{ "<link rel=\"stylesheet\" href=\"", "style" },
	{ "<script src=\"", "script" },
};

static bool print_referenced(const char *line, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(references); i++) {
		const char *element = references[i].element;
		size_t length = strlen(references[i].start);

		if (strncmp(line, references[i].start, length))
			continue;

		const char *text = asset_text(line + length, strcspn(line + length, "\""));

		assert(text);
		fprintf(out, "<%s>\n%s</%s>\n", element, text, element);
		return true;
	}
	return false;
}

/* Writes the page up to where its data belongs, and returns the rest. */
static const char *print_opening(FILE *out)
{
	const char *line = asset_text(TEMPLATE, strlen(TEMPLATE));

	while (!starts_with(line, DATA_TAG)) {
		size_t length = strcspn(line, "\n") + 1;

		if (!print_referenced(line, out))
			fwrite(line, 1, length, out);
		line += length;
	}
	fputs(DATA_TAG, out);
	return line + strlen(DATA_TAG);
}

/* Without a "<", no name can end the element that holds it, or open a comment there. */
static int write_without_tags(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs_unlocked("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	}
	return 0;
}

/* Takes over `value`. */
static void print_json(json_t *value, FILE *out)
{
	json_dump_callback(must_have(value), write_without_tags, out, JSON_COMPACT);
	json_decref(value);
}

static json_t *json_printable(const char *text)
{
	auto_mem char *printable = text_printable(text);

	return json_string(printable);
}

static json_t *recording_json(const struct flame_side *side, const struct report_options *options)
{
	const struct profile_event *event = side->event;
	json_t *object = must_have(json_object()), *sentences = must_have(json_array());
	auto_notices notice_list notices = { 0 };

	flame_notices_add(&notices, side, options);
	vector_for_each(notice, &notices)
		json_array_append_new(sentences, must_have(json_string(*notice)));
	json_put(object, "title", json_printable(side->title));
	json_put(object, "event", json_printable(event->info.name));
	json_put(object, "unit", json_printable(flame_unit(event, options)));
	json_put(object, "weight",
		 json_count(report_weight(options, event->reported, event->weight)));
	json_put(object, "samples", json_count(event->reported));
	json_put(object, "start_ms", json_count(side->profile->start_time_ns / 1000000));
	json_put(object, "duration_ns", json_count(side->profile->duration_ns));
	json_put(object, "notices", sentences);
	return object;
}

/* The nodes in their order, cut into runs that each end in a node with samples, or an empty root.
 */
static void print_stacks(const struct flame_tree *tree, FILE *out)
{
	const struct flame_node *nodes = tree->nodes;

	for (uint32_t first = 0, last; first < tree->node_count && !ferror(out); first = last + 1) {
		for (last = first; last + 1 < tree->node_count && !nodes[last].self.weight &&
				   !nodes[last].self.second;)
			last++;
		fprintf(out, "%s%u,%u,", first ? ",\n" : "", nodes[first].depth, last - first + 1);
		for (uint32_t i = first; i <= last; i++)
			fprintf(out, "%u,", 2U * nodes[i].function + nodes[i].inlined);
		fprintf(out, "%" PRIu64 ",%" PRIu64, nodes[last].self.weight,
			nodes[last].self.second);
	}
}

static void print_tree(const struct flame_side *shown, const struct flame_side *before,
		       const struct report_options *options, FILE *out)
{
	auto_free(flame_tree) struct flame_tree *tree = flame_tree_new(shown, before, options);

	fputs("{\"recordings\":", out);
	print_json(json_pack("[oo*]", recording_json(shown, options),
			     before ? recording_json(before, options) : NULL),
		   out);
	fprintf(out, ",\"whole\":[%" PRIu64 ",%" PRIu64 "],\"node_count\":%u,\"functions\":[\n",
		tree->whole.weight, tree->whole.second, tree->node_count);
	for (uint32_t i = 0; i < tree->function_count; i++) {
		const struct flame_function *function = &tree->functions[i];

		fputs(i ? ",\n" : "", out);
		print_json(json_pack("[sss]", function->name, function->file,
				     function->kind > FLAME_ROOT
					     ? language_names[function->kind - FLAME_ROOT]
					     : kind_names[function->kind]),
			   out);
	}
	fputs("],\"stacks\":[\n", out);
	print_stacks(tree, out);
	fputc(']', out);
	if (!before && page_has_parts(shown->profile)) {
		fputs(",\n\"parts\":", out);
		page_print_parts(tree, shown, options, print_json, out);
	}
	fputc('}', out);
}

/* Leaves the list of trees open. */
static void print_settings(uint32_t first_shown, const char *sort,
			   const struct report_options *options, FILE *out)
{
	fprintf(out, "{\"event\":%u,\"sort\":\"%s\",\"limit\":%.17g,\"trees\":[", first_shown, sort,
		options->percent_limit / 100);
}

static bool is_by_self(const struct report_options *options)
{
	return options->order == ORDER_SELF || !options->children;
}

int report_html(const struct profile *profile, const struct report_options *options, FILE *out,
		struct error *err)
{
	const struct profile_event *first_shown;

	if (report_find_event(profile, options->event, &first_shown, err) < 0)
		return -1;

	const char *closing = print_opening(out);

	print_settings(first_shown - profile->events, is_by_self(options) ? "self" : "total",
		       options, out);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		fputs(i ? ",\n" : "", out);
		print_tree(&(struct flame_side){ profile, &profile->events[i], "" }, NULL, options,
			   out);
	}
	fprintf(out, "]}%s", closing);
	return 0;
}

void flame_diff_html(const struct flame_side *before, const struct flame_side *after,
		     const struct report_options *options, FILE *out)
{
	const char *closing = print_opening(out);

	print_settings(0, is_by_self(options) ? "self-change" : "total-change", options, out);
	print_tree(after, before, options, out);
	fprintf(out, "]}%s", closing);
}
