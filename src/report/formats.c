/* The formats: their names, file endings and writers. */
#include "report/formats.h"

#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "report/choices.h"

static const struct {
	enum report_format format;
	const char *name, *ending;
	report_writer *write;
} formats[] = {
	{ FORMAT_TABLE, "table", ".txt", report_table },
	{ FORMAT_FOLDED, "folded", ".folded", report_folded },
	/* Before the shorter ending that it contains. */
	{ FORMAT_SPEEDSCOPE, "speedscope", ".speedscope.json", report_speedscope },
	{ FORMAT_JSON, "json", ".json", report_json },
	{ FORMAT_PPROF, "pprof", ".pb.gz", report_pprof },
	{ FORMAT_HTML, "html", ".html", report_html },
	{ FORMAT_SVG, "svg", ".svg", report_svg },
};

int report_parse_format(const char *text, enum report_format *format, struct error *err)
{
	const char *names[ARRAY_SIZE(formats)];

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;

	int index = report_choose(
		text, &(struct choices){ "format", names, ARRAY_SIZE(names), NULL }, err);

	if (index < 0)
		return -1;
	*format = formats[index].format;
	return 0;
}

static bool ends_with(const char *text, const char *ending)
{
	size_t length = strlen(text), ending_length = strlen(ending);

	return length >= ending_length && !strcasecmp(text + length - ending_length, ending);
}

int report_format_of_path(const char *path, enum report_format *format, struct error *err)
{
	const char *endings[ARRAY_SIZE(formats)];

	if (!strcmp(path, "/dev/null")) {
		*format = FORMAT_TABLE;
		return 0;
	}
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return error_usage(err, "-o takes a file: use --format to write to stdout");
	if (ends_with(path, ".pprof")) {
		*format = FORMAT_PPROF;
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (ends_with(path, formats[i].ending)) {
			*format = formats[i].format;
			return 0;
		}
		endings[i] = formats[i].ending;
	}

	auto_mem char *advice =
		suggest_advice(strrchr(path, '.') ?: "", endings, ARRAY_SIZE(endings));
	return error_usage(err, "the ending of '%.500s' names no format: %s", path, advice);
}

int report_write(const struct profile *profile, const struct report_options *options,
		 enum report_format format, FILE *out, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i].format == format)
			return formats[i].write(profile, options, out, err);
	}
	return 0;
}
