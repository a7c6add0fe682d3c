/* The table for people: one for each event, or one for all of them. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/columns.h"
#include "report/counts.h"
#include "report/formats.h"
#include "report/graph_text.h"
#include "report/header.h"
#include "report/side_by_side.h"
#include "report/summary.h"
#include "report/unit_columns.h"

#define FIGURE_WIDTH 9

/* perf's colours and thresholds. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define RED "\033[31m"
#define GREEN "\033[32m"
#define PLAIN "\033[m"

struct table {
	const struct row_keys *keys;
	const struct report_options *options;
	FILE *out;

	const struct profile_event *events;
	struct histogram *const *histograms;
	uint32_t event_count;
	uint32_t graph_event;
	const struct histogram_row *cells; /* for each row, one for each event */
	size_t row_count;
	const struct side_by_side *ratio;   /* or NULL */
	const struct unit_columns *amounts; /* or NULL */

	struct columns columns;
	int samples_width;
	bool has_summary;
};

static void measure(struct table *table)
{
	uint64_t most_samples = 0;

	columns_init(&table->columns, table->keys);
	for (size_t row = 0; row < table->row_count; row++)
		columns_measure(&table->columns, &table->cells[row * table->event_count]);
	for (size_t i = 0; i < table->row_count * table->event_count; i++)
		most_samples = MAX(most_samples, table->cells[i].self_samples);
	table->samples_width =
		COLUMN_GAP + MAX((int)strlen(table->event_count > 1 ? "Samples 1" : "Samples"),
				 snprintf(NULL, 0, "%" PRIu64, most_samples));

	const struct report_options *options = table->options;
	size_t each_event = FIGURE_WIDTH * (1 + options->children) +
			    table->samples_width * options->show_samples;
	size_t ratios = !table->ratio ? 0
				      : strlen("  Self ratio") +
						options->children * strlen("  Total ratio");

	columns_fit(&table->columns, &options->screen,
		    table->event_count * each_event + ratios + unit_columns_width(table->amounts));
}

/* Several events are told apart by number: their names are too long for a column. */
static void print_title(const struct table *table, const char *title, uint32_t event, int width)
{
	auto_mem char *numbered = xasprintf("%s %" PRIu32, title, event + 1);

	fprintf(table->out, " %*s", width - 1, table->event_count > 1 ? numbered : title);
}

static void print_titles(const struct table *table)
{
	const struct report_options *options = table->options;

	fputc('#', table->out);
	for (uint32_t event = 0; event < table->event_count; event++) {
		int first_width = FIGURE_WIDTH - !event;

		if (options->children)
			print_title(table, "Total", event, first_width);
		print_title(table, "Self", event, options->children ? FIGURE_WIDTH : first_width);
		if (options->show_samples)
			print_title(table, "Samples", event, table->samples_width);
	}
	if (table->ratio)
		fputs(options->children ? "  Total ratio  Self ratio" : "  Self ratio", table->out);
	unit_columns_print_titles(table->amounts, table->out);
	columns_print_titles(&table->columns, table->out);
	fputc('\n', table->out);
}

/* In integers, since printf is slow. */
static void print_percent(const struct table *table, uint64_t weight, uint64_t whole)
{
	double percent = percent_of(weight, whole);
	unsigned int hundredths = lround(100 * percent);
	bool coloured = table->options->screen.colour && percent >= WARM_PERCENT;
	char text[FIGURE_WIDTH + 1] = "    0.00%";

	for (int at = FIGURE_WIDTH - 2; hundredths && at >= 0; at--) {
		if (text[at] != '.') {
			text[at] = '0' + hundredths % 10;
			hundredths /= 10;
		}
	}
	if (coloured)
		fputs(percent >= HOT_PERCENT ? RED : GREEN, table->out);
	fputs_unlocked(text, table->out);
	if (coloured)
		fputs(PLAIN, table->out);
}

/* Ratios run from misses per instruction to nanoseconds per fault. */
static void print_ratio(double ratio, int width, FILE *out)
{
	if (isnan(ratio))
		fprintf(out, "%*s", width, "-");
	else if (ratio && (ratio < 0.01 || ratio >= 1e6))
		fprintf(out, "%*.2e", width, ratio);
	else
		fprintf(out, "%*.3f", width, ratio);
}

static void print_row(const struct table *table, const struct histogram_row *cells)
{
	const struct report_options *options = table->options;

	for (uint32_t event = 0; event < table->event_count; event++) {
		uint64_t whole = table->histograms[event]->weight;

		if (options->children)
			print_percent(table, cells[event].total, whole);
		print_percent(table, cells[event].self, whole);
		if (options->show_samples && table->events[event].info.counts_unknown)
			fprintf(table->out, "%*s", table->samples_width, "-");
		else if (options->show_samples)
			fprintf(table->out, "%*" PRIu64, table->samples_width,
				cells[event].self_samples);
	}
	if (table->ratio && options->children)
		print_ratio(side_by_side_total_ratio(table->ratio, cells), strlen("  Total ratio"),
			    table->out);
	if (table->ratio)
		print_ratio(side_by_side_self_ratio(table->ratio, cells), strlen("  Self ratio"),
			    table->out);
	unit_columns_print_row(table->amounts, cells, table->out);
	columns_print_row(&table->columns, cells, table->out);
	putc_unlocked('\n', table->out);
}

static void print_rows(struct table *table)
{
	const struct histogram *graphed = table->histograms[table->graph_event];
	enum graph_kind kind = table->options->graph.kind;
	auto_free(call_graphs) struct call_graphs *graphs = NULL;

	if (kind != GRAPH_NONE && table->events[table->graph_event].info.has_stacks)
		graphs = call_graphs_new(table->keys, graphed);
	else if (kind != GRAPH_NONE)
		fputs("# No call graphs: the event was sampled without stacks.\n", table->out);
	measure(table);
	print_titles(table);
	for (size_t row = 0; row < table->row_count && !ferror_unlocked(table->out); row++) {
		const struct histogram_row *cells = &table->cells[row * table->event_count];

		print_row(table, cells);
		if (graphs)
			graph_print(graphs, cells, kind, graphed->weight,
				    table->columns.shortens_names, table->out);
	}
}

static void explain_no_rows(const struct table *table)
{
	bool any_taken = false, any_reported = false, any_passed = false;

	for (uint32_t i = 0; i < table->event_count; i++) {
		any_taken |= table->events[i].info.taken > 0;
		any_reported |= table->events[i].sample_count > 0;
		any_passed |= table->histograms[i]->selection->samples.size > 0;
	}
	if (any_passed)
		fprintf(table->out, "# No row reaches the percent limit of %g%%.\n",
			table->options->percent_limit);
	else if (any_reported)
		fputs("# No sample passes the filters.\n", table->out);
	else if (any_taken)
		fputs("# No samples: all that were taken were lost.\n", table->out);
	else if (table->events->info.counts_unknown)
		fputs("# No samples.\n", table->out);
	else
		fputs("# No samples: the targets did not cause this event often enough.\n"
		      "# Profile for longer, or sample more often with -F or -c.\n",
		      table->out);
}

static void print_table(struct table *table)
{
	for (uint32_t i = 0; i < table->event_count; i++) {
		const struct selection *selection = table->histograms[i]->selection;

		if (table->has_summary)
			report_event_remarks(row_keys_profile(table->keys), &table->events[i],
					     table->out);
		else
			report_event_header(row_keys_profile(table->keys), &table->events[i],
					    &table->options->screen, table->out);
		if (selection->samples.size && selection_is_filtered(table->options))
			fprintf(table->out, "# The filters keep %.2f%% of the event%s\n#\n",
				percent_of(selection->weight, selection->unfiltered),
				table->options->filters.relative ? ", shown as 100%" : "");
	}
	for (uint32_t i = 0; table->event_count > 1 && i < table->event_count; i++) {
		auto_mem char *name = text_printable(table->events[i].info.name);

		fprintf(table->out, "# Event %" PRIu32 ": %s\n", i + 1, name);
	}
	if (table->ratio) {
		fprintf(table->out, "# Ratio: event %" PRIu32 " / event %" PRIu32 ", overall ",
			table->ratio->above + 1, table->ratio->below + 1);
		print_ratio(side_by_side_overall_ratio(table->ratio), 0, table->out);
		fputc('\n', table->out);
	}
	if (table->event_count > 1)
		fputs("#\n", table->out);
	unit_columns_print_header(table->amounts, table->out);
	if (table->row_count)
		print_rows(table);
	else
		explain_no_rows(table);
}

static void print_each_event(struct table table)
{
	const struct profile *profile = row_keys_profile(table.keys);

	for (uint32_t i = 0; i < profile->event_count; i++) {
		auto_free(histogram) struct histogram *histogram =
			histogram_new(table.keys, &profile->events[i]);
		auto_free(unit_columns) struct unit_columns *amounts =
			unit_columns_new(table.keys, &profile->events[i], histogram);

		table.amounts = amounts;
		table.events = &profile->events[i];
		table.histograms = &histogram;
		table.event_count = 1;
		table.cells = histogram->rows.items;
		table.row_count = histogram->rows.size;
		if (i)
			fputc('\n', table.out);
		table.has_summary = !i && report_has_summary(table.options) &&
				    report_summary(profile, table.events, table.options, table.out);
		print_table(&table);
	}
}

static int print_side_by_side(struct table table, struct error *err)
{
	const struct profile *profile = row_keys_profile(table.keys);
	auto_free(side_by_side) struct side_by_side *joined = NULL;
	const struct profile_event *graphed;

	if (report_find_event(profile, table.options->event, &graphed, err) < 0 ||
	    side_by_side_new(table.keys, &joined, err) < 0)
		return -1;
	table.events = profile->events;
	table.histograms = joined->histograms;
	table.event_count = joined->event_count;
	table.graph_event = graphed - profile->events;
	table.cells = joined->cells.items;
	table.row_count = joined->row_count;
	table.ratio = joined->has_ratio ? joined : NULL;
	print_table(&table);
	return 0;
}

static void print_interval(const struct profile *profile, FILE *out)
{
	time_t seconds = profile->start_time_ns / NS_PER_SECOND;
	struct tm local = { 0 };
	char start[32];

	localtime_r(&seconds, &local);
	strftime(start, sizeof(start), "%F %T", &local);
	fprintf(out, "# Interval: %s.%03llu, %.3f (sec)\n", start,
		profile->start_time_ns % NS_PER_SECOND / NS_PER_MS,
		(double)profile->duration_ns / NS_PER_SECOND);
}

int report_table(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct error *err)
{
	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, options);
	struct table table = { .keys = keys, .options = options, .out = out };

	if (options->intervals)
		print_interval(profile, out);
	if (options->counts_only)
		counts_print(profile, "", out);
	else if (!options->side_by_side && !options->ratio)
		print_each_event(table);
	else if (print_side_by_side(table, err) < 0)
		return -1;
	if (options->counts && !options->counts_only) {
		fputc('\n', out);
		counts_print(profile, "#", out);
	}
	if (options->intervals)
		fputc('\n', out);
	return 0;
}
