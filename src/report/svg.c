/*
 * A still flame graph: siblings by name, figures in tooltips, no script. The root is on top, since
 * whole stacks are deep, and a viewer would otherwise open on a screen of empty sky.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/fitting.h"
#include "report/flame_notices.h"
#include "report/flame_tree.h"
#include "report/formats.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 17
#define LINE_HEIGHT 18
#define TITLE_HEIGHT 26
#define COLUMN_WIDTH 6.7 /* of a monospaced letter at 11 pixels */
#define NARROWEST 0.1

/* The change of share that gets the strongest colour is at least this, so that noise stays pale. */
#define LEAST_CHANGE_SCALE 0.05

struct picture {
	const struct flame_tree *tree;
	const char *unit;
	bool compared, full_names;
	double scale;	     /* pixels for a unit of weight */
	double least_weight; /* of a frame that is drawn */
	double change_scale;
	unsigned int top, rows;
	FILE *out;
};

/* page/colours.js has the same hues. */
static const struct {
	int hue, spread, saturation;
} tints[FLAME_LAST + 1] = {
	[FLAME_USER] = { 14, 32, 90 },
	[FLAME_KERNEL] = { 188, 24, 58 },
	[FLAME_JIT] = { 88, 44, 48 },
	[FLAME_MARKER] = { 350, 0, 75 },
	[FLAME_TASK] = { 220, 0, 16 },
	[FLAME_ROOT] = { 220, 0, 16 },
	[FLAME_OF_LANGUAGE(LANGUAGE_PYTHON)] = { 48, 12, 85 },
	[FLAME_OF_LANGUAGE(LANGUAGE_JAVA)] = { 125, 30, 45 },
	[FLAME_OF_LANGUAGE(LANGUAGE_JAVASCRIPT)] = { 72, 20, 60 },
	[FLAME_OF_LANGUAGE(LANGUAGE_RUBY)] = { 318, 20, 60 },
	[FLAME_OF_LANGUAGE(LANGUAGE_PHP)] = { 248, 24, 60 },
	[FLAME_OF_LANGUAGE(LANGUAGE_PERL)] = { 282, 20, 48 },
};

/* Writes text without control characters as XML, ending in ".." if it needs more than `columns`. */
static void print_clipped(const char *text, size_t columns, FILE *out)
{
	const uint8_t *at = (const uint8_t *)text, *next;
	bool clipped = columns != SIZE_MAX && (size_t)u8_strwidth(at, "UTF-8") > columns;
	size_t used = 2;

	for (ucs4_t c; (next = u8_next(&c, at)); at = next) {
		if (clipped && (used += MAX(uc_width(c, "UTF-8"), 0)) > columns)
			break;
		if (c == '<' || c == '>' || c == '&')
			fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;", out);
		else if (c == 0xfffe || c == 0xffff) /* XML allows them in no form */
			fputs("&#xfffd;", out);
		else
			fwrite(at, 1, next - at, out);
	}
	fputs(clipped ? ".." : "", out);
}

static void print_text(const char *text, FILE *out)
{
	print_clipped(text, SIZE_MAX, out);
}

static double change_of(const struct flame_tree *tree, const struct flame_node *node)
{
	return flame_share(node->total.weight, tree->whole.weight) -
	       flame_share(node->total.second, tree->whole.second);
}

static void print_change_colour(double change, double scale, FILE *out)
{
	static const int neutral[] = { 226, 228, 232 }, grew[] = { 250, 106, 96 },
			 shrank[] = { 96, 160, 250 };
	const int *full = change > 0 ? grew : shrank;
	double strength = pow(MIN(fabs(change) / scale, 1), 0.7);

	fputc('#', out);
	for (int i = 0; i < 3; i++)
		fprintf(out, "%02lx", lround(neutral[i] + (full[i] - neutral[i]) * strength));
}

/* As hexadecimal RGB, since image viewers that follow SVG 1.1 do not know hsl(). */
static void print_kind_colour(const struct flame_function *function, bool inlined, FILE *out)
{
	uint32_t hash = 0x811c9dc5;

	for (const char *at = function->name; *at; at++)
		hash = (hash ^ (unsigned char)*at) * 0x01000193;

	double shade = hash % 101 / 100.0, lightness = (inlined ? 0.85 : 0.73) - 0.04 * shade;
	double hue = tints[function->kind].hue + tints[function->kind].spread * shade;
	double reach = tints[function->kind].saturation / 100.0 * (1 - lightness);

	fputc('#', out);
	for (int i = 0; i < 3; i++) {
		double sector = fmod(12 - 4 * i + hue / 30, 12);
		double dip = fmax(-1, fmin(fmin(sector - 3, 9 - sector), 1));

		fprintf(out, "%02lx", lround(255 * (lightness - reach * dip)));
	}
}

/* The first line is flamegraph.pl's: "name (weight unit, share)". */
static void print_tooltip(const struct picture *picture, const struct flame_node *node)
{
	const struct flame_tree *tree = picture->tree;
	const struct flame_function *function = &tree->functions[node->function];
	FILE *out = picture->out;

	fputs("<title>", out);
	print_text(function->name, out);
	fprintf(out, " (%" PRIu64 " ", node->total.weight);
	print_text(picture->unit, out);
	fprintf(out, ", %.2f%%", 100 * flame_share(node->total.weight, tree->whole.weight));
	if (picture->compared)
		fprintf(out, "; %+.2f points from %.2f%%", 100 * change_of(tree, node),
			100 * flame_share(node->total.second, tree->whole.second));
	fputs(*function->file ? ")\n" : ")", out);
	print_text(function->file, out);
	fputs(node->inlined ? "\ninlined</title>" : "</title>", out);
}

/* A method's own name comes last, so that is the end to keep. */
static void print_label(const struct picture *picture, const struct flame_function *function,
			size_t columns)
{
	auto_mem char *name =
		picture->full_names ? xstrdup(function->name) : flame_short_name(function);
	const char *own = picture->full_names ? NULL : memrchr(name, ':', strlen(name));

	if (!own || own == name || own[-1] != ':') {
		print_clipped(name, columns, picture->out);
	} else if (text_width(own) + strlen("...") > columns) {
		print_clipped(own + 1, columns, picture->out);
	} else {
		auto_mem char *fitted = text_fitted(name, columns, KEEP_END);

		print_text(fitted, picture->out);
	}
}

static void print_frame(const struct picture *picture, const struct flame_node *node,
			uint64_t weight_to_left)
{
	const struct flame_function *function = &picture->tree->functions[node->function];
	double x = MARGIN + weight_to_left * picture->scale;
	double width = node->total.weight * picture->scale;
	unsigned int y = picture->top + node->depth * ROW_HEIGHT;
	int columns = (width - 6) / COLUMN_WIDTH;
	FILE *out = picture->out;

	fputs("<g>", out);
	print_tooltip(picture, node);
	fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		width > 3 ? width - 0.5 : width, ROW_HEIGHT - 1);
	if (picture->compared)
		print_change_colour(change_of(picture->tree, node), picture->change_scale, out);
	else
		print_kind_colour(function, node->inlined, out);
	fputs("\"/>", out);
	if (columns >= 3) {
		fprintf(out, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
		print_label(picture, function, columns);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static bool is_drawn(const struct picture *picture, const struct flame_node *node)
{
	return node->total.weight && node->total.weight >= picture->least_weight;
}

static void print_frames(const struct picture *picture)
{
	const struct flame_tree *tree = picture->tree;
	/* At each depth, the weight that lies to the left of the next frame. */
	auto_mem uint64_t *offsets = xcalloc(tree->depth + 2UL, sizeof(*offsets));

	for (uint32_t i = 0; i < tree->node_count; i++) {
		const struct flame_node *node = &tree->nodes[i];
		uint64_t *offset = &offsets[node->depth];

		if (is_drawn(picture, node))
			print_frame(picture, node, *offset);
		offset[1] = *offset;
		*offset += node->total.weight;
	}
}

/* Adds a line on what was recorded, and one for each notice, marked with a "!". */
static void describe_side(notice_list *lines, const char *label, const struct flame_side *side,
			  const struct report_options *options)
{
	const struct profile_event *event = side->event;
	auto_notices notice_list notices = { 0 };
	auto_mem char *samples = xasprintf("%" PRIu64 " samples, ", event->reported);
	auto_mem char *time =
		xasprintf(", recorded for %.3f s", flame_side_duration_ns(side) / 1e9);
	auto_mem char *line = xasprintf("%s%s%s%sevent count %" PRIu64 "%s", label, side->title,
					*side->title ? ", " : "", event->reported ? samples : "",
					event->weight, side->profile->duration_ns ? time : "");

	vector_push(lines, text_printable(line));
	flame_notices_add_calls(&notices, side, options);
	flame_notices_add(&notices, side, options);
	vector_for_each(notice, &notices)
		vector_push(lines, xasprintf("! %s", *notice));
}

/* Frames without a width cannot be seen, so their share is told in words. */
static void describe_comparison(notice_list *lines, const struct picture *picture,
				const struct flame_comparison *comparison)
{
	const struct flame_tree *tree = picture->tree;
	uint64_t gone = 0;

	for (uint32_t i = 0; i < tree->node_count; i++)
		gone += tree->nodes[i].total.weight ? 0 : tree->nodes[i].self.second;
	if (comparison->total)
		vector_push(lines, xasprintf("Total: %s.%s", comparison->total,
					     comparison->old_total ? " Shares are of the old total."
								   : ""));
	vector_for_each(notice, &comparison->notices)
		vector_push(lines, xasprintf("! %s", *notice));
	vector_push(lines, xasprintf("Widths are from after. Red grew and blue shrank, by %.0f "
				     "percentage points at full colour.",
				     100 * picture->change_scale));
	if (gone)
		vector_push(lines, xasprintf("! %.2f%% of before was in stacks that are gone.",
					     100 * flame_share(gone, tree->whole.second)));
}

static void print_opening(const struct picture *picture, const struct profile_event *event,
			  const notice_list *lines)
{
	unsigned int height = picture->top + picture->rows * ROW_HEIGHT + MARGIN, y = TITLE_HEIGHT;
	auto_mem char *name = text_printable(event->info.name);
	FILE *out = picture->out;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#16191d\">\n"
		"<style>g:hover rect { stroke: #16191d }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"%u\" font-family=\"sans-serif\" font-size=\"16\" "
		"font-weight=\"bold\">%s of ",
		WIDTH, height, WIDTH, height, MARGIN, y,
		picture->compared ? "Differential flame graph" : "Flame graph");
	print_text(name, out);
	fputs("</text>\n", out);
	vector_for_each(line, lines) {
		fprintf(out,
			"<text x=\"%d\" y=\"%u\" font-family=\"sans-serif\" font-size=\"12\" "
			"fill=\"%s\">",
			MARGIN, y += LINE_HEIGHT, **line == '!' ? "#8a5a00" : "#5b6470");
		print_text(*line, out);
		fputs("</text>\n", out);
	}
}

/* `comparison` is NULL unless `shown` is its second side. */
static void print_picture(const struct flame_side *shown, const struct flame_comparison *comparison,
			  const struct report_options *options, FILE *out)
{
	const struct flame_side *before = comparison ? &comparison->before : NULL;
	auto_free(flame_tree) struct flame_tree *tree =
		comparison ? flame_tree_compare(comparison, options)
			   : flame_tree_new(shown, NULL, options);
	auto_mem char *unit = text_printable(flame_unit(shown->event, options));
	auto_notices notice_list lines = { 0 };
	uint64_t weight = tree->nodes[0].total.weight;
	struct picture picture = {
		.tree = tree,
		.unit = strcmp(unit, "count") ? unit : "events",
		.compared = before,
		.full_names = options->full_names,
		.scale = flame_share(GRAPH_WIDTH, weight),
		.least_weight = fmax(weight * NARROWEST / GRAPH_WIDTH,
				     tree->whole.weight * options->percent_limit / 100),
		.change_scale = LEAST_CHANGE_SCALE,
		.out = out,
	};

	for (uint32_t i = 0; i < tree->node_count; i++) {
		const struct flame_node *node = &tree->nodes[i];

		if (is_drawn(&picture, node))
			picture.rows = MAX(picture.rows, node->depth + 1);
		if (before && i)
			picture.change_scale =
				fmax(picture.change_scale, fabs(change_of(tree, node)));
	}
	if (before)
		describe_side(&lines, "Before: ", before, options);
	describe_side(&lines, before ? "After: " : "", shown, options);
	if (before)
		describe_comparison(&lines, &picture, comparison);
	if (!picture.rows)
		vector_push(&lines, xstrdup("! No samples to show."));
	picture.top = TITLE_HEIGHT + lines.size * LINE_HEIGHT + MARGIN;
	print_opening(&picture, shown->event, &lines);
	print_frames(&picture);
	fputs("</svg>\n", out);
}

int report_svg(const struct profile *profile, const struct report_options *options, FILE *out,
	       struct error *err)
{
	struct flame_side side = { .profile = profile,
				   .title = "",
				   .recorded_ns = options->recorded_ns };

	if (report_find_event(profile, options->event, &side.event, err) < 0)
		return -1;
	print_picture(&side, NULL, options, out);
	return 0;
}

void flame_diff_svg(const struct flame_comparison *comparison, const struct report_options *options,
		    FILE *out)
{
	struct flame_side after = comparison->after;

	print_picture(&after, comparison, options, out);
}
