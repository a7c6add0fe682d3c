#include "report/summary.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/amounts.h"
#include "report/fitting.h"
#include "report/histogram.h"
#include "report/hot_spots.h"
#include "report/short_name.h"

#define BOLD "\033[1m"
#define PLAIN "\033[m"

#define FIGURES_WIDTH 20
#define MOST_COMMANDS 5
#define MOST_FUNCTIONS 15
#define PATH_LINES 3
#define PATH_SEPARATOR " > "
/* Two of totals, three titles, three blank ones, the path, the pager's own, and one to spare. */
#define OTHER_LINES (2 + 3 + 3 + PATH_LINES + 1 + 1)

struct summary {
	const struct profile *profile;
	const struct profile_event *event;
	const struct report_options *options;
	struct hot_spots spots;
	struct amounts amounts;
	size_t width;
	FILE *out;
};

static char *shown_name(const struct summary *summary, const char *name, size_t width)
{
	auto_mem char *printable = text_printable(name);
	auto_mem char *shortened =
		summary->options->full_names ? xstrdup(printable) : short_name(printable);

	return text_fitted(shortened, width, KEEP_END);
}

/* Frees the text. */
static void print_line(const struct summary *summary, bool is_title, char *text)
{
	auto_mem char *printable = text_printable(text);
	auto_mem char *fitted = text_fitted(printable, summary->width, KEEP_BOTH_ENDS);
	bool is_bold = is_title && summary->options->screen.colour;

	fprintf(summary->out, "%s%s%s\n", is_bold ? BOLD : "", fitted, is_bold ? PLAIN : "");
	free(text);
}

static char *figures_of(const struct summary *summary, uint64_t weight)
{
	return xasprintf("%10s %6.1f%%  ", amount_text(&summary->amounts, weight).text,
			 percent_of(weight, summary->spots.whole));
}

static void print_totals(const struct summary *summary)
{
	const struct hot_spots *spots = &summary->spots;
	double seconds = (double)(summary->options->recorded_ns ?: summary->profile->duration_ns) /
			 NS_PER_SECOND;
	double cpu_seconds = summary->amounts.cpu_seconds_each * spots->weight;
	double kernel = percent_of(spots->in_kernel, spots->weight);
	auto_mem char *span = seconds ? xasprintf("%.2f s", seconds) : xstrdup("In all");
	/* Once frames are hidden, the leaves no longer tell the two apart. */
	auto_mem char *modes =
		report_changes_frames(summary->options)
			? xstrdup("")
			: xasprintf(", %.0f%% user and %.0f%% kernel", 100 - kernel, kernel);

	if (cpu_seconds && seconds)
		print_line(summary, true,
			   xasprintf("%s: %.2f cores busy (%.2f CPU seconds)%s", span,
				     cpu_seconds / seconds, cpu_seconds, modes));
	else
		print_line(summary, true,
			   xasprintf("%s: %s of %s", span,
				     amount_text(&summary->amounts, spots->weight).text,
				     summary->event->info.name));
}

static void print_quality(const struct summary *summary)
{
	const struct profile_event *event = summary->event;
	const struct profile_event_info *info = &event->info;
	uint64_t truncated = MIN(info->truncated, event->reported);
	auto_mem char *replaced =
		xasprintf(info->replaced ? " (no %.30s here)" : "%.0s", info->requested);
	auto_mem char *cut = truncated ? xasprintf(", %.1f%% of stacks truncated",
						   MAX(percent_of(truncated, event->reported), 0.1))
				       : xstrdup("");

	if (!info->counts_unknown)
		print_line(summary, false,
			   xasprintf("%" PRIu64 " samples of %s%s, %" PRIu64 " lost%s",
				     event->reported, info->name, replaced,
				     info->taken - event->reported, cut));
}

static void print_commands(const struct summary *summary, size_t count)
{
	if (count) {
		fputc('\n', summary->out);
		print_line(
			summary, true,
			xasprintf("%10s %7s  Busiest processes", summary->amounts.title, "Share"));
	}
	for (size_t i = 0; i < count; i++) {
		const struct busy_command *command = &summary->spots.commands.items[i];
		auto_mem char *figures = figures_of(summary, command->weight);

		print_line(
			summary, false,
			command->processes > 1 ? xasprintf("%s%s (%u processes)", figures,
							   command->comm, command->processes)
			: command->pid == TASK_UNKNOWN
				? xasprintf("%s%s", figures, command->comm)
				: xasprintf("%s%s (pid %d)", figures, command->comm, command->pid));
	}
}

static void print_functions(const struct summary *summary, size_t count)
{
	const struct hot_function *functions = summary->spots.functions.items;
	size_t room = summary->width - FIGURES_WIDTH, width = strlen("Hottest functions");

	for (size_t i = 0; i < count; i++) {
		auto_mem char *name = shown_name(summary, functions[i].site.symbol, room * 11 / 20);

		width = MAX(width, text_width(name));
	}

	size_t left = room - MIN(room, width + strlen("  100% "));

	fputc('\n', summary->out);
	print_line(summary, true,
		   xasprintf("%10s %7s  %-*s%s", summary->amounts.title, "Self", (int)width,
			     "Hottest functions", left > strlen("...") ? "  Main caller" : ""));
	for (size_t i = 0; i < count; i++) {
		const struct hot_function *function = &functions[i];
		auto_mem char *figures = figures_of(summary, function->self);
		auto_mem char *name = shown_name(summary, function->site.symbol, width);
		auto_mem char *caller = shown_name(summary, function->caller ?: "", left);

		fprintf(summary->out, "%s%s", figures, name);
		if (function->caller && left > strlen("..."))
			fprintf(summary->out, "%*s  %3.0f%% %s", (int)(width - text_width(name)),
				"", percent_of(function->under_caller, function->self), caller);
		fputc('\n', summary->out);
	}
}

/* Returns how many lines the steps from `first` on take, and prints them unless `out` is NULL. */
static size_t lay_out_path(const struct summary *summary, size_t first, FILE *out)
{
	size_t lines = 0, column = summary->width;

	for (size_t i = first; i < summary->spots.path.size; i++) {
		auto_mem char *name = shown_name(summary, summary->spots.path.items[i].symbol,
						 summary->width / 2);
		const char *lead = i > first ? PATH_SEPARATOR
				   : first   ? "  ..." PATH_SEPARATOR
					     : "   ";
		size_t width = strlen(lead) + text_width(name);
		bool wraps = column + width > summary->width;

		if (out)
			fprintf(out, "%s%s%s", wraps && lines ? "\n" : "", lead, name);
		lines += wraps;
		column = (wraps ? 0 : column) + width;
	}
	return lines;
}

/* Of a long one, the end. */
static void print_path(const struct summary *summary)
{
	size_t first = summary->spots.path.size - 1;
	uint64_t weight = summary->spots.path.items[first].weight;

	while (first && lay_out_path(summary, first - 1, NULL) <= PATH_LINES)
		first--;
	fputc('\n', summary->out);
	print_line(summary, true,
		   xasprintf("Hottest path: %s, %.1f%%",
			     amount_text(&summary->amounts, weight).text,
			     percent_of(weight, summary->spots.whole)));
	lay_out_path(summary, first, summary->out);
	fputc('\n', summary->out);
}

bool report_has_summary(const struct report_options *options)
{
	return options->screen.width && !options->intervals && !options->counts_only &&
	       !options->keys_chosen && !options->graph.kind && !options->side_by_side &&
	       !options->ratio;
}

bool report_summary(const struct profile *profile, const struct profile_event *event,
		    const struct report_options *options, FILE *out)
{
	struct summary summary = { profile,
				   event,
				   options,
				   .amounts = amounts_of(profile, event, options->value),
				   .width = options->screen.width,
				   .out = out };
	size_t rows = MAX(options->screen.height, OTHER_LINES + 4) - OTHER_LINES;

	hot_spots_find(&summary.spots, profile, event, options);

	size_t commands = MIN(summary.spots.commands.size, MIN(rows / 3, MOST_COMMANDS));
	bool has_samples = summary.spots.weight;

	if (has_samples) {
		print_totals(&summary);
		print_quality(&summary);
		print_commands(&summary, commands);
		print_functions(&summary, MIN(summary.spots.functions.size,
					      MIN(rows - commands, MOST_FUNCTIONS)));
		if (summary.spots.path.size > 1)
			print_path(&summary);
		fputc('\n', out);
	}
	hot_spots_deinit(&summary.spots);
	return has_samples;
}
