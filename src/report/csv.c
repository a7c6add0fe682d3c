#include "report/csv.h"

#include "base/text.h"
#include "report/columns.h"
#include "report/formats.h"

/* A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe leads.
 */
static void print_text(const char *text, FILE *out)
{
	auto_mem char *printable = text_printable(text);
	const char *start = printable + strspn(printable, " ");

	fputs(*start && strchr("=+-@'", *start) ? "\"'" : "\"", out);
	for (const char *at = printable; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void print_line(json_t *object, bool of_keys, FILE *out)
{
	const char *key, *separator = "";
	json_t *value;

	json_object_foreach(object, key, value) {
		fputs(take_leaving(separator, ","), out);
		if (of_keys || json_is_string(value))
			print_text(of_keys ? key : json_string_value(value), out);
		else if (!json_is_null(value))
			json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
	}
	fputc('\n', out);
}

void csv_print_keys(json_t *object, FILE *out)
{
	print_line(object, true, out);
}

void csv_print_values(json_t *object, FILE *out)
{
	print_line(object, false, out);
}

int report_csv(const struct profile *profile, const struct report_options *options, FILE *out,
	       struct error *err __attribute__((unused)))
{
	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, options);
	bool has_titles = false;

	for (uint32_t e = 0; e < profile->event_count; e++) {
		auto_free(histogram) struct histogram *histogram =
			histogram_new(keys, &profile->events[e]);

		for (size_t i = 0; i < histogram->rows.size && !ferror(out); i++) {
			const struct histogram_row *row = &histogram->rows.items[i];
			json_auto_t *object =
				must_have(json_pack("{ss}", "event", profile->events[e].info.name));

			columns_put_json(object, keys, row);
			json_put(object, "self", json_count(row->self));
			json_put(object, "total", json_count_if(options->children, row->total));
			json_put(object, "self_samples", json_count(row->self_samples));
			json_put(object, "total_samples",
				 json_count_if(options->children, row->total_samples));
			if (!take_leaving(has_titles, true))
				csv_print_keys(object, out);
			csv_print_values(object, out);
		}
	}
	return 0;
}
