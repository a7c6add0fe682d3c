/* A diff's verdict and its largest changes, for a pull request. */
#include "report/markdown.h"

#include "base/alloc.h"
#include "diff/model.h"

#define MOST_ROWS 15

static void print_amount(const struct diff *diff, const struct diff_event *event,
			 const struct diff_measure *measure, enum diff_side side, FILE *out)
{
	if (diff->is_absolute)
		fprintf(out, "| %s ",
			diff_cost_text(diff, event, side, measure->weights[side]).text);
	else
		fprintf(out, "| %.2f%% ", measure->shares[side]);
}

static void print_row(const struct diff *diff, const struct diff_event *event,
		      const struct diff_row *row, FILE *out)
{
	const struct diff_measure *measure = &row->columns[diff->column];

	print_amount(diff, event, measure, BEFORE, out);
	print_amount(diff, event, measure, AFTER, out);
	fprintf(out, row->regressed ? "| **%+.2f** |" : "| %+.2f |", measure->change);
	if (event->has_intervals)
		fprintf(out, " %+.2f to %+.2f", measure->interval.low, measure->interval.high);
	fputs(" |", out);
	for (unsigned int i = 0; i < diff->report.key_count; i++) {
		struct key_value value = row_value(row->keys, &row->row, diff->report.keys[i]);
		auto_mem char *text =
			value.text ? markdown_code(value.text) : xasprintf("%d", value.number);

		fprintf(out, " %s", text);
	}
	fputs(" |\n", out);
}

/* Rows that fail the gate come first, and those within the noise not at all. */
static void print_rows(const struct diff *diff, const struct diff_event *event, FILE *out)
{
	size_t count = 0;

	for (int regressed = 1; regressed >= 0; regressed--) {
		vector_for_each(row, &event->rows) {
			if (row->regressed != regressed ||
			    (event->has_intervals &&
			     !diff_beyond_noise(event, &row->columns[diff->column])))
				continue;
			if (!count++)
				fprintf(out,
					"| Before | After | Change, %s | Interval | Row |\n|---:|---:|---:|---|---|\n",
					diff->is_absolute ? "% of the old total" : "points");
			if (count <= MOST_ROWS)
				print_row(diff, event, row, out);
		}
	}
	if (!count)
		fputs("No row changed beyond the noise.\n", out);
	else if (count > MOST_ROWS)
		fprintf(out, "\n%zu more rows changed.\n", count - MOST_ROWS);
}

void diff_markdown(const struct diff *diff, FILE *out)
{
	auto_mem char *before = markdown_code(diff->titles[BEFORE]);
	auto_mem char *after = markdown_code(diff->titles[AFTER]);

	fprintf(out, "### %s%s to %s\n",
		!diff->has_gate		? ""
		: diff_fails_gate(diff) ? "Regression: "
					: "No regression: ",
		before, after);
	vector_for_each(event, &diff->events) {
		auto_mem char *name = markdown_code(event->sides[AFTER]->info.name);
		auto_mem char *total = diff_has_cost(event) ? diff_total_text(diff, event) : NULL;

		fprintf(out, "\n%s: %s. Runs: %u and %u.\n\n", name,
			total ?: "the totals cannot be compared", diff->runs[BEFORE],
			diff->runs[AFTER]);
		print_rows(diff, event, out);
	}
}
