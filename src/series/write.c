/* A series as a table of its first rows, or whole as JSON or CSV. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/columns.h"
#include "report/csv.h"
#include "series/series.h"
#include "store/times.h"

#define TABLE_COLUMNS 10
#define JSON_FORMAT_VERSION 1

/* Not a number in a gap. */
static double rate_of(const struct series *series, const struct series_row *row, size_t step,
		      bool is_self)
{
	const struct series_amount *amount = &row->steps[step];

	if (!series->covered_ns[step] || (!is_self && !series->options->children))
		return NAN;
	return (is_self ? amount->self : amount->total) * NS_PER_SECOND / series->covered_ns[step];
}

static struct time_text step_text(const struct series *series, size_t step, bool is_utc)
{
	uint64_t ns = series->start_ns + step * series->step_ns;
	time_t seconds = ns / NS_PER_SECOND;
	struct time_text time;
	struct tm parts;
	size_t length =
		strftime(time.text, sizeof(time.text), is_utc ? "%FT%T" : "%F %T",
			 is_utc ? gmtime_r(&seconds, &parts) : localtime_r(&seconds, &parts));

	if (series->step_ns % NS_PER_SECOND)
		length += sprintf(time.text + length, ".%03llu", ns % NS_PER_SECOND / NS_PER_MS);
	stpcpy(time.text + length, is_utc ? "Z" : "");
	return time;
}

static void print_legend(const struct series *series, size_t column, FILE *out)
{
	const struct report_options *options = series->options;
	const json_t *keys = series->rows.items[column].keys;

	fprintf(out, "# Row %zu:", column + 1);
	for (unsigned int i = 0; i < options->key_count; i++) {
		const json_t *value =
			json_object_get(keys, sort_key_name(options, options->keys[i]));
		auto_mem char *text = text_printable(json_string_value(value) ?: "-");

		fputs(i ? "  " : " ", out);
		if (json_is_integer(value))
			fprintf(out, "%lld", json_integer_value(value));
		else
			fputs(text, out);
		if (options->keys[i] == SORT_SYMBOL &&
		    json_is_true(json_object_get(keys, "inlined")))
			fputs(INLINED_MARK, out);
	}
	fputc('\n', out);
}

static void print_table(const struct series *series, FILE *out)
{
	size_t columns = MIN(series->rows.size, TABLE_COLUMNS);
	auto_mem char *event = text_printable(series->event),
		      *unit = text_printable(series->unit.name);
	int width = series->unit.is_time ? 8 : 12;

	fprintf(out, "# %s of event '%s', in %s, for each %s\n# Lost samples: %" PRIu64 "\n#\n",
		series_shows_self(series) ? "Self" : "Total", event, unit,
		duration_text(series->step_ns).text, series->lost);
	for (size_t column = 0; column < columns; column++)
		print_legend(series, column, out);
	if (columns < series->rows.size)
		fprintf(out, "# %zu more rows are in --format json and csv\n",
			series->rows.size - columns);
	fprintf(out, "#\n%-*s", (int)strlen(step_text(series, 0, false).text) + 2, "# From");
	for (size_t column = 0; column < columns; column++)
		fprintf(out, " %*s %zu", width - 2 - (column >= 9), "Row", column + 1);
	fputc('\n', out);
	for (size_t step = 0; step < series->step_count && !ferror(out); step++) {
		fprintf(out, "  %s", step_text(series, step, false).text);
		for (size_t column = 0; column < columns; column++) {
			double rate = rate_of(series, &series->rows.items[column], step,
					      series_shows_self(series));

			if (isnan(rate))
				fprintf(out, " %*s", width, "-");
			else
				fprintf(out, " %*.*f", width, rate < 1000 ? 3 : 0, rate);
		}
		fputc('\n', out);
	}
}

static json_t *rates_array(const struct series *series, const struct series_row *row, bool is_self)
{
	json_t *array = must_have(json_array());

	for (size_t step = 0; step < series->step_count; step++)
		json_array_append_new(array,
				      json_real_or_null(rate_of(series, row, step, is_self)));
	return array;
}

static void print_json(const struct series *series, FILE *out)
{
	const int flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9);
	json_auto_t *head = must_have(json_pack("{si ss ss}", "version", JSON_FORMAT_VERSION,
						"event", series->event, "unit", series->unit.name));
	json_t *covered = must_have(json_array());

	for (size_t step = 0; step < series->step_count; step++)
		json_array_append_new(covered, json_count(series->covered_ns[step]));
	json_put(head, "start_time_ns", json_count(series->start_ns));
	json_put(head, "step_ns", json_count(series->step_ns));
	json_put(head, "covered_ns", covered);
	json_put(head, "lost", json_count(series->lost));
	json_put(head, "folded", json_count(series->folded));
	fputc('{', out);
	json_dumpf(head, out, flags | JSON_EMBED);
	fputs(", \"rows\": [", out);
	for (size_t i = 0; i < series->rows.size && !ferror(out); i++) {
		const struct series_row *row = &series->rows.items[i];
		json_auto_t *object = must_have(json_copy(row->keys));

		json_put(object, "self", rates_array(series, row, true));
		json_put(object, "total",
			 series->options->children ? rates_array(series, row, false) : json_null());
		fputs(i ? ", " : "", out);
		json_dumpf(object, out, flags);
	}
	fputs("]}\n", out);
}

/* A line for each row in each step that has history, which is what pivot tables take. */
static void print_csv(const struct series *series, FILE *out)
{
	bool has_titles = false;

	for (size_t step = 0; step < series->step_count; step++) {
		for (size_t i = 0;
		     i < series->rows.size && series->covered_ns[step] && !ferror(out); i++) {
			const struct series_row *row = &series->rows.items[i];
			json_auto_t *line = must_have(
				json_pack("{ss sf ss}", "from", step_text(series, step, true).text,
					  "seconds", series->covered_ns[step] / NS_PER_SECOND,
					  "unit", series->unit.name));

			json_object_update(line, row->keys);
			json_put(line, "self", json_real_or_null(rate_of(series, row, step, true)));
			json_put(line, "total",
				 json_real_or_null(rate_of(series, row, step, false)));
			if (!take_leaving(has_titles, true))
				csv_print_keys(line, out);
			csv_print_values(line, out);
		}
	}
}

int series_write(const void *subject, enum report_format format,
		 struct screen screen __attribute__((unused)), FILE *out,
		 struct error *err __attribute__((unused)))
{
	if (format == FORMAT_TABLE)
		print_table(subject, out);
	else if (format == FORMAT_JSON)
		print_json(subject, out);
	else
		print_csv(subject, out);
	return 0;
}
