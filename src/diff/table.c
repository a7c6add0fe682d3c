/* The diff for people: a table per event. */
#include <inttypes.h>

#include "base/text.h"
#include "diff/model.h"
#include "report/columns.h"

#define RED "\033[31m"
#define BLUE "\033[34m"
#define PLAIN "\033[m"

#define INTERVAL_WIDTH 18
#define SAMPLES_WIDTH 20
#define WIDTH_FOR_INTERVALS 110
#define WIDTH_FOR_ALL 140

struct diff_table {
	const struct diff *diff;
	const struct diff_event *event;
	struct columns columns;
	struct screen screen;
	FILE *out;
};

static void print_side(const struct diff_table *table, enum diff_side side)
{
	const struct profile_event *event = table->event->sides[side];
	auto_mem char *name = text_printable(event->info.name);
	uint64_t lost = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		lost += event->losses[i].count;
	fprintf(table->out,
		"# %s %s: ", side == BEFORE ? "Before:" : "After: ", table->diff->titles[side]);
	if (!event->info.counts_unknown)
		fprintf(table->out, "%" PRIu64 " samples, %" PRIu64 " lost, ", event->reported,
			lost);
	if (event->info.folded)
		fprintf(table->out, "%" PRIu64 " folded, ", event->info.folded);
	if (event->info.truncated)
		fprintf(table->out, "%" PRIu64 " truncated, ", event->info.truncated);
	fprintf(table->out, "weight %" PRIu64 " of event '%s'\n", event->weight, name);
}

static void print_total(const struct diff_table *table)
{
	const struct diff *diff = table->diff;
	auto_mem char *total =
		diff_has_cost(table->event) ? diff_total_text(diff, table->event) : NULL;

	if (total)
		fprintf(table->out, "# Total: %s%s\n", total,
			table->event->total_regressed ? " !" : "");
	if (diff->runs[BEFORE] > 1 || diff->runs[AFTER] > 1)
		fprintf(table->out,
			"# Runs: %u and %u. The intervals cover the noise between them.\n",
			diff->runs[BEFORE], diff->runs[AFTER]);
	else if (diff->is_absolute && !diff->recorded_ns[BEFORE])
		fputs("# With one run a side the intervals cover sampling noise alone: record with --repeat.\n",
		      table->out);
}

static void print_header(const struct diff_table *table)
{
	const struct diff *diff = table->diff;
	const char *unit = diff_cost_unit(diff, table->event);

	print_side(table, BEFORE);
	print_side(table, AFTER);
	if (diff->alignment.programs[BEFORE]) {
		auto_mem char *before = text_printable(diff->alignment.programs[BEFORE]);
		auto_mem char *after = text_printable(diff->alignment.programs[AFTER]);

		fprintf(table->out, "# Renamed: '%s' is compared with '%s'\n", before, after);
	}
	print_total(table);
	if (diff->is_absolute)
		fprintf(table->out,
			"# Costs are %s, %s%s, and changes are in percent of the old total.\n",
			diff->column == ORDER_SELF ? "self" : "totals",
			starts_with(unit, "per ") ? "" : "in ", unit);
	else
		fprintf(table->out, "# Shares are %s, and changes are in percentage points.\n",
			diff->column == ORDER_SELF ? "self" : "totals");
	if (table->event->has_intervals)
		fprintf(table->out,
			"# The intervals of all %zu rows hold together with %g%% confidence. * is beyond noise%s.\n",
			diff->rows_compared, 100 * (1 - DIFF_ERROR_RATE),
			diff->has_gate ? ", ! fails the gate" : "");
	else if (diff_lacks_counts(table->event))
		fputs("# No intervals: sample counts are unknown. If folded stacks hold counts, add --value samples.\n",
		      table->out);
	else
		fputs("# No intervals: one side has no samples.\n", table->out);
	fputs("#\n", table->out);
}

/* On a narrow terminal the names matter more. The marks stay. */
static bool shows_other_change(const struct diff_table *table)
{
	return table->diff->report.children &&
	       (!table->screen.width || table->screen.width >= WIDTH_FOR_ALL);
}

static int interval_width(const struct diff_table *table)
{
	return !table->screen.width || table->screen.width >= WIDTH_FOR_INTERVALS
		       ? COLUMN_GAP + INTERVAL_WIDTH
		       : 0;
}

static void print_titles(const struct diff_table *table)
{
	const struct diff *diff = table->diff;

	fputs("#  Before    After   Change", table->out);
	if (table->event->has_intervals)
		fprintf(table->out, "%*s  ", interval_width(table),
			interval_width(table) ? "Interval" : "");
	if (shows_other_change(table))
		fputs(diff->column == ORDER_SELF ? "  Total change" : "   Self change", table->out);
	if (diff->report.show_samples && !diff_lacks_counts(table->event))
		fprintf(table->out, "%*s", COLUMN_GAP + SAMPLES_WIDTH, "Samples");
	columns_print_titles(&table->columns, table->out);
	fputc('\n', table->out);
}

static void print_change(const struct diff_table *table, const struct diff_measure *measure,
			 int width)
{
	bool coloured = table->screen.colour && diff_beyond_noise(table->event, measure);

	if (coloured)
		fputs(measure->change > 0 ? RED : BLUE, table->out);
	fprintf(table->out, "%+*.2f%s", width, fabs(measure->change) < 0.005 ? 0 : measure->change,
		coloured ? PLAIN : "");
}

static void print_row(struct diff_table *table, const struct diff_row *row)
{
	const struct diff *diff = table->diff;
	const struct diff_measure *measure = &row->columns[diff->column];
	char text[64];

	for (int side = 0; side < SIDE_COUNT; side++) {
		if (diff->is_absolute)
			fprintf(table->out, "%9s",
				diff_cost_text(diff, table->event, side, measure->weights[side])
					.text);
		else
			fprintf(table->out, "%8.2f%%", measure->shares[side]);
	}
	print_change(table, measure, 9);
	if (table->event->has_intervals) {
		snprintf(text, sizeof(text), "[%+.2f, %+.2f]", measure->interval.low,
			 measure->interval.high);
		fprintf(table->out, "%*s %c", interval_width(table),
			interval_width(table) ? text : "",
			row->regressed				   ? '!'
			: diff_beyond_noise(table->event, measure) ? '*'
								   : ' ');
	}
	if (shows_other_change(table))
		print_change(table,
			     &row->columns[diff->column == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF],
			     14);
	if (diff->report.show_samples && !diff_lacks_counts(table->event)) {
		snprintf(text, sizeof(text), "%" PRIu64 " -> %" PRIu64, measure->samples[BEFORE],
			 measure->samples[AFTER]);
		fprintf(table->out, "  %*s", SAMPLES_WIDTH, text);
	}
	table->columns.row_keys = row->keys;
	columns_print_row(&table->columns, &row->row, table->out);
	fputc('\n', table->out);
}

static size_t figures_width(const struct diff_table *table)
{
	const struct report_options *report = &table->diff->report;

	return strlen("#  Before    After   Change") +
	       (table->event->has_intervals ? COLUMN_GAP + interval_width(table) : 0) +
	       (shows_other_change(table) ? strlen("  Total change") : 0) +
	       (report->show_samples ? COLUMN_GAP + SAMPLES_WIDTH : 0);
}

static void print_event(struct diff_table *table)
{
	print_header(table);
	if (!table->event->rows.size) {
		fputs("# No rows.\n", table->out);
		return;
	}

	columns_init(&table->columns, table->event->rows.items->keys);

	vector_for_each(row, &table->event->rows) {
		table->columns.row_keys = row->keys;
		columns_measure(&table->columns, &row->row);
	}
	columns_fit(&table->columns, &table->screen, figures_width(table));
	print_titles(table);
	for (size_t i = 0; i < table->event->rows.size && !ferror(table->out); i++)
		print_row(table, &table->event->rows.items[i]);
}

void diff_table(const struct diff *diff, struct screen screen, FILE *out)
{
	vector_for_each(event, &diff->events) {
		if (event != diff->events.items)
			fputc('\n', out);
		print_event(&(struct diff_table){
			.diff = diff, .event = event, .screen = screen, .out = out });
	}
}
