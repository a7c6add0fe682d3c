/* The table for people: one per event. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/formats.h"
#include "report/histogram.h"

/* Only the last column, which pushes nothing aside, may be wider. */
#define WIDEST_COLUMN 60
#define ELLIPSIS "..."
#define GAP 2

/* perf's colours and thresholds. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define RED "\033[31m"
#define GREEN "\033[32m"
#define PLAIN "\033[m"

static const char *const titles[SORT_KEY_COUNT] = {
	[SORT_COMM] = "Command",
	[SORT_PID] = "Pid",
	[SORT_TID] = "Tid",
	[SORT_DSO] = "Shared Object",
	[SORT_SYMBOL] = "Symbol",
	[SORT_CPU] = "CPU",
	[SORT_CGROUP] = "Cgroup",
	[SORT_UNIT] = "Unit",
	[SORT_CONTAINER] = "Container",
	[SORT_PARENT] = "Parent symbol",
	[SORT_SRCLINE] = "Source:Line",
};

static const char *const kind_marks[] = {
	[CODE_USER] = "[.] ",
	[CODE_JIT] = "[.] ",
	[CODE_KERNEL] = "[k] ",
	[CODE_MARKER] = "[-] ",
};

struct table {
	const struct report_options *options;
	const struct row_keys *keys;
	struct histogram *histogram;
	FILE *out;
	int samples_width;
	size_t widths[SORT_KEY_COUNT]; /* by column */
};

/* A value as it is shown. Widths are in terminal columns. */
struct cell {
	const char *mark, *text;
	size_t width;
	char *owned;
	char digits[12];
};

#define auto_cell __attribute__((cleanup(cell_deinit)))

static void cell_deinit(struct cell *cell)
{
	free(cell->owned);
}

static size_t text_width(const char *text, size_t length)
{
	return u8_width((const uint8_t *)text, length, "UTF-8");
}

static void cell_init(struct cell *cell, const struct table *table, const struct histogram_row *row,
		      enum sort_key key)
{
	struct key_value value = row_value(table->keys, row, key);
	size_t plain = 0;

	cell->mark = key == SORT_SYMBOL ? kind_marks[value.kind] : "";
	cell->text = value.text;
	if (!value.text) {
		snprintf(cell->digits, sizeof(cell->digits), "%" PRId32, value.number);
		cell->text = value.number == TASK_UNKNOWN ? "-" : cell->digits;
	}
	while (cell->text[plain] >= ' ' && cell->text[plain] <= '~')
		plain++;
	cell->width = plain;
	if (cell->text[plain]) {
		cell->text = cell->owned = text_printable(cell->text);
		cell->width = text_width(cell->text, strlen(cell->text));
	}
	cell->width += strlen(cell->mark);
}

/* Cuts out the middle: paths differ at their ends, and templates at both. */
static void cell_shorten(struct cell *cell, size_t width)
{
	const uint8_t *start = (const uint8_t *)cell->text, *head = start, *next;
	const uint8_t *tail = start + strlen(cell->text);
	size_t used = strlen(cell->mark) + strlen(ELLIPSIS);
	size_t head_limit = used + (width - used) / 2;
	ucs4_t c;

	while ((next = u8_next(&c, head)) && used + uc_width(c, "UTF-8") <= head_limit) {
		used += uc_width(c, "UTF-8");
		head = next;
	}
	while ((next = u8_prev(&c, tail, head)) && used + uc_width(c, "UTF-8") <= width) {
		used += uc_width(c, "UTF-8");
		tail = next;
	}

	char *shortened = xasprintf("%.*s" ELLIPSIS "%s", (int)(head - start), start, tail);

	free(cell->owned);
	cell->text = cell->owned = shortened;
	cell->width = used;
}

static bool is_numeric(enum sort_key key)
{
	return key == SORT_PID || key == SORT_TID || key == SORT_CPU;
}

static bool is_padded(const struct table *table, unsigned int column)
{
	return column + 1 < table->options->key_count || is_numeric(table->options->keys[column]);
}

static void measure(struct table *table)
{
	const struct report_options *options = table->options;
	uint64_t most_samples = 0;

	vector_for_each(row, &table->histogram->rows)
		most_samples = MAX(most_samples, row->self_samples);
	table->samples_width =
		MAX((int)strlen("Samples"), snprintf(NULL, 0, "%" PRIu64, most_samples));
	for (unsigned int column = 0; column < options->key_count; column++) {
		size_t width = strlen(titles[options->keys[column]]);

		if (!is_padded(table, column))
			continue;
		vector_for_each(row, &table->histogram->rows) {
			auto_cell struct cell cell = { 0 };

			cell_init(&cell, table, row, options->keys[column]);
			width = MAX(width, cell.width);
		}
		table->widths[column] = MIN(width, WIDEST_COLUMN);
	}
}

static void print_spaces(size_t count, FILE *out)
{
	while (count--)
		putc_unlocked(' ', out);
}

static void print_cell(const struct table *table, unsigned int column, struct cell *cell)
{
	bool on_the_right = is_numeric(table->options->keys[column]);
	size_t padding = 0;

	if (is_padded(table, column)) {
		if (cell->width > table->widths[column])
			cell_shorten(cell, table->widths[column]);
		padding = table->widths[column] - cell->width;
	}
	print_spaces(GAP + (on_the_right ? padding : 0), table->out);
	fputs_unlocked(cell->mark, table->out);
	fputs_unlocked(cell->text, table->out);
	print_spaces(on_the_right ? 0 : padding, table->out);
}

static void print_titles(const struct table *table)
{
	const struct report_options *options = table->options;

	fputs(options->children ? "#   Total     Self" : "#    Self", table->out);
	if (options->show_samples)
		fprintf(table->out, "%*s", GAP + table->samples_width, "Samples");
	for (unsigned int column = 0; column < options->key_count; column++) {
		const char *title = titles[options->keys[column]];
		auto_cell struct cell cell = { .mark = "", .text = title, .width = strlen(title) };

		print_cell(table, column, &cell);
	}
	fputc('\n', table->out);
}

/* In integers, since printf's floating point is slow. */
static void print_percent(const struct table *table, uint64_t weight)
{
	double percent = percent_of(weight, table->histogram->weight);
	unsigned int hundredths = lround(100 * percent);
	bool coloured = table->options->colour && percent >= WARM_PERCENT;

	if (coloured)
		fputs(percent >= HOT_PERCENT ? RED : GREEN, table->out);
	fprintf(table->out, "%5u.%02u%%", hundredths / 100, hundredths % 100);
	if (coloured)
		fputs(PLAIN, table->out);
}

static void print_row(const struct table *table, const struct histogram_row *row)
{
	const struct report_options *options = table->options;

	if (options->children)
		print_percent(table, row->total);
	print_percent(table, row->self);
	if (options->show_samples)
		fprintf(table->out, "%*" PRIu64, GAP + table->samples_width, row->self_samples);
	for (unsigned int column = 0; column < options->key_count; column++) {
		auto_cell struct cell cell = { 0 };

		cell_init(&cell, table, row, options->keys[column]);
		print_cell(table, column, &cell);
	}
	putc_unlocked('\n', table->out);
}

static void print_event(struct table *table, const struct profile_event *event)
{
	report_event_header(event, table->out);
	if (!event->sample_count) {
		fputs(event->info.taken
			      ? "# No samples: all that were taken were lost.\n"
			      : "# No samples: the targets did not cause this event often enough.\n"
				"# Profile for longer, or sample more often with -F or -c.\n",
		      table->out);
		return;
	}
	if (!table->histogram->rows.size) {
		fprintf(table->out, "# No row reaches the percent limit of %g%%.\n",
			table->options->percent_limit);
		return;
	}
	measure(table);
	print_titles(table);
	vector_for_each(row, &table->histogram->rows) {
		if (ferror_unlocked(table->out))
			break;
		print_row(table, row);
	}
}

int report_table(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct error *err __attribute__((unused)))
{
	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, options);

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];
		auto_free(histogram) struct histogram *histogram = histogram_new(keys, event);
		struct table table = {
			.options = options, .keys = keys, .histogram = histogram, .out = out
		};

		if (i)
			fputc('\n', out);
		print_event(&table, event);
	}
	return 0;
}
