/* The formats: their names, file endings and writers. */
#include "report/formats.h"

#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "report/choices.h"
#include "report/time_ranges.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define FORMAT_COUNT (FORMAT_END - FORMAT_TABLE)

static const struct {
	struct format_info info;
	report_writer *write;
} formats[FORMAT_END] = {
	[FORMAT_TABLE] = { { "table",
			     { ".txt" },
			     PLAIN_TEXT,
			     FORMAT_COMPARES | FORMAT_REPEATS | FORMAT_COUNTS | FORMAT_SERIES },
			   report_table },
	[FORMAT_FOLDED] = { { "folded",
			      { ".folded" },
			      PLAIN_TEXT,
			      FORMAT_COMPARES | FORMAT_REPEATS | FORMAT_ONE_EVENT },
			    report_folded },
	[FORMAT_JSON] = { { "json",
			    { ".json" },
			    "application/json",
			    FORMAT_COMPARES | FORMAT_REPEATS | FORMAT_COUNTS | FORMAT_SERIES },
			  report_json },
	[FORMAT_PPROF] = { { "pprof",
			     { ".pb.gz", ".pprof" },
			     "application/octet-stream",
			     FORMAT_SAVES | FORMAT_LINES | FORMAT_BINARY | FORMAT_DOWNLOAD },
			   report_pprof },
	[FORMAT_HTML] = { { "html", { ".html" }, "text/html; charset=utf-8", FORMAT_COMPARES },
			  report_html },
	[FORMAT_SVG] = { { "svg", { ".svg" }, "image/svg+xml", FORMAT_COMPARES | FORMAT_ONE_EVENT },
			 report_svg },
	[FORMAT_SPEEDSCOPE] = { { "speedscope",
				  { ".speedscope.json" },
				  "application/json",
				  FORMAT_DOWNLOAD },
				report_speedscope },
	[FORMAT_FIREFOX] = { { "firefox",
			       { ".firefox.json.gz" },
			       "application/gzip",
			       FORMAT_TIMELINE | FORMAT_ONE_EVENT | FORMAT_BINARY |
				       FORMAT_DOWNLOAD },
			     report_firefox },
	[FORMAT_PERF_SCRIPT] = { { "perf-script",
				   { ".perf-script" },
				   PLAIN_TEXT,
				   FORMAT_TIMELINE | FORMAT_ONE_EVENT | FORMAT_DOWNLOAD },
				 report_perf_script },
	[FORMAT_OTLP] = { { "otlp",
			    { ".otlp" },
			    "application/x-protobuf",
			    FORMAT_SAVES | FORMAT_LINES | FORMAT_BINARY | FORMAT_DOWNLOAD },
			  report_otlp },
	[FORMAT_LLVM_PROFILE] = { { "llvm-profile",
				    { ".llvm-profile" },
				    PLAIN_TEXT,
				    FORMAT_ONE_EVENT | FORMAT_LINES | FORMAT_DOWNLOAD },
				  report_llvm_profile },
	[FORMAT_BOLT] = { { "bolt", { ".fdata" }, PLAIN_TEXT, FORMAT_ONE_EVENT | FORMAT_DOWNLOAD },
			  report_bolt },
	[FORMAT_CSV] = { { "csv",
			   { ".csv" },
			   "text/csv; charset=utf-8",
			   FORMAT_SERIES | FORMAT_DOWNLOAD },
			 report_csv },
	[FORMAT_MARKDOWN] = { { "markdown",
				{ ".md" },
				PLAIN_TEXT,
				FORMAT_COMPARES | FORMAT_ONE_EVENT },
			      report_markdown },
};

const struct format_info *format_info(enum report_format format)
{
	return &formats[format].info;
}

bool format_can(enum report_format format, enum format_ability ability)
{
	return formats[format].info.abilities & ability;
}

int report_parse_format(const char *text, enum report_format *format, struct error *err)
{
	const char *names[FORMAT_COUNT];

	for (size_t i = 0; i < FORMAT_COUNT; i++)
		names[i] = format_info(FORMAT_TABLE + i)->name;

	int index =
		report_choose(text, &(struct choices){ "format", names, FORMAT_COUNT, NULL }, err);

	if (index < 0)
		return -1;
	*format = FORMAT_TABLE + index;
	return 0;
}

static bool ends_with(const char *text, const char *ending)
{
	size_t length = strlen(text), ending_length = strlen(ending);

	return length >= ending_length && !strcasecmp(text + length - ending_length, ending);
}

int report_format_of_path(const char *path, enum report_format *format, struct error *err)
{
	const char *endings[FORMAT_COUNT];
	size_t longest = 0;

	if (!strcmp(path, "/dev/null")) {
		*format = FORMAT_TABLE;
		return 0;
	}
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return error_usage(err, "-o takes a file: use --format to write to stdout");
	for (size_t i = 0; i < FORMAT_COUNT; i++) {
		const struct format_info *info = format_info(FORMAT_TABLE + i);

		for (size_t s = 0; s < ARRAY_SIZE(info->suffixes) && info->suffixes[s]; s++) {
			/* ".speedscope.json" wins over ".json". */
			if (ends_with(path, info->suffixes[s]) &&
			    strlen(info->suffixes[s]) > longest) {
				longest = strlen(info->suffixes[s]);
				*format = FORMAT_TABLE + i;
			}
		}
		endings[i] = info->suffixes[0];
	}
	if (longest)
		return 0;

	auto_mem char *advice =
		suggest_advice(strrchr(path, '.') ?: "", endings, ARRAY_SIZE(endings));
	return error_usage(err, "the ending of '%.500s' names no format: %s", path, advice);
}

int report_write(const struct profile *profile, const struct report_options *options,
		 enum report_format format, FILE *out, struct error *err)
{
	auto_free(profile) struct profile *in_time = NULL;
	auto_frame_view struct frame_view view = { 0 };

	if (format == FORMAT_NONE)
		return 0;
	if (!format_can(format, FORMAT_SAVES)) {
		if (report_view_time(profile, options, &in_time, err) < 0)
			return -1;
		profile = frame_view_of(&view, in_time ?: profile, options);
	}
	return formats[format].write(profile, options, out, err);
}
