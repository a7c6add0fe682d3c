#include "cli/options_time.h"

#include "report/time_ranges.h"

static int set_ranges(struct settings *settings, const char *value, struct error *err)
{
	settings->report.time_ranges = value;
	return time_ranges_check(value, false, err);
}

static int set_ranges_of_sides(struct settings *settings, const char *value, struct error *err)
{
	settings->report.time_ranges = value;
	return time_ranges_check(value, true, err);
}

static int set_quantum(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_quantum(value, &settings->report.quantum_ns, err);
}

const struct option_group time_option_group = {
	"Time",
	(const struct option_spec[]){
		{ "time", 0, "RANGES",
		  "only these seconds from the start: 1.5,2 or 1.5, or 10%-20%; several between spaces",
		  .apply = set_ranges },
		{ "time-quantum", 0, "TIME",
		  "widen the profile's slices of time to this; the step of --series",
		  .apply = set_quantum },
		{ "series", 0, NULL, "with --store: the cores that each row used over time",
		  SETS(history.series, true) },
		{ 0 },
	},
};

const struct option_group diff_time_option_group = {
	"Time",
	(const struct option_spec[]){
		{ "time", 0, "OLD:NEW",
		  "a range of seconds for each side, as in rest:1.2,1.4; one file may then be both",
		  .apply = set_ranges_of_sides },
		{ 0 },
	},
};

static bool is_timeline(const char *path)
{
	enum report_format format;
	struct error ignored;

	return !report_format_of_path(path, &format, &ignored) &&
	       format_can(format, FORMAT_TIMELINE);
}

int time_options_check_recording(const struct settings *settings, struct error *err)
{
	bool has_timeline = format_can(settings->stdout_format, FORMAT_TIMELINE);

	vector_for_each(path, &settings->output_paths)
		has_timeline |= is_timeline(*path);
	if (!settings->recorder.quantum_ns &&
	    (has_timeline || report_has_key(&settings->report, SORT_TIME)))
		return error_usage(
			err, "%s needs to know when samples are taken: add --time-quantum 10ms",
			has_timeline ? "that format" : "-s time");
	if (!settings->recorder.cmdline && report_has_key(&settings->report, SORT_CMDLINE))
		return error_usage(
			err,
			"command lines can hold secrets, so they are recorded only under --cmdline: add it");
	return 0;
}
