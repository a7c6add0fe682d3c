/*
 * The interactive page: page/page.html with the files that it names put inside it, and the profile
 * as JSON, in the form that page/profile.js describes.
 */
#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/assets.h"
#include "report/formats.h"
#include "report/page_tree.h"

#define TEMPLATE "page.html"
#define DATA_TAG "<script id=\"profile\" type=\"application/json\">"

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

/* Leaves the list of trees open. */
static void print_settings(uint32_t first_shown, const char *sort,
			   const struct report_options *options, FILE *out)
{
	fprintf(out, "{\"event\":%u,\"sort\":\"%s\",\"names\":\"%s\",\"limit\":%.17g,\"trees\":[",
		first_shown, sort, options->full_names ? "full" : "short",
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
		page_print_event(&(struct flame_side){ profile, &profile->events[i], "",
						       options->recorded_ns },
				 options, out);
	}
	fprintf(out, "]}%s", closing);
	return 0;
}

void flame_diff_html(const struct flame_comparison *comparisons, size_t count,
		     const struct report_options *options, FILE *out)
{
	const char *closing = print_opening(out);

	print_settings(0, is_by_self(options) ? "self-change" : "total-change", options, out);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "", out);
		page_print_comparison(&comparisons[i], options, out);
	}
	fprintf(out, "]}%s", closing);
}
