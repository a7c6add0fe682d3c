/* The options that shape a report and say where it goes. */
#include "cli/options.h"

static int add_output(struct settings *settings, const char *value,
		      struct error *err __attribute__((unused)))
{
	vector_push(&settings->output_paths, value);
	return 0;
}

static int set_format(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_format(value, &settings->stdout_format, err);
}

static int set_folded(struct settings *settings, const char *value __attribute__((unused)),
		      struct error *err)
{
	return set_format(settings, "folded", err);
}

static int set_sort(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_sort(value, &settings->report, err);
}

static int set_order(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_order(value, &settings->report, err);
}

static int set_percent_limit(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_percent_limit(value, &settings->report, err);
}

static int set_value(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_value(value, &settings->report, err);
}

static int add_shown_event(struct settings *settings, const char *value,
			   struct error *err __attribute__((unused)))
{
	vector_push(&settings->shown_events, value);
	return 0;
}

const struct option_group output_option_group = {
	"Output",
	(const struct option_spec[]){
		{ "output", 'o', "FILE",
		  "write FILE.txt, .folded or .json instead of stdout; repeatable",
		  .apply = add_output },
		{ "format", 0, "FORMAT", "for stdout: table, folded or json (default table)",
		  .apply = set_format },
		{ "folded", 'f', NULL, "the same as --format folded", .apply = set_folded },
		{ "sort", 's', "KEY,...",
		  "comm, pid, tid, dso, symbol, cpu or cgroup (default comm,dso,symbol)",
		  .apply = set_sort },
		{ "order", 0, "COLUMN", "total or self (default total)", .apply = set_order },
		{ "children", 0, NULL, "show total and self (default)",
		  SETS(report.children, true) },
		{ "no-children", 0, NULL, "show self alone", SETS(report.children, false) },
		{ "show-nr-samples", 'n', NULL, "add a column of sample counts",
		  SETS(report.show_samples, true) },
		{ "percent-limit", 0, "P", "hide rows under P percent",
		  .apply = set_percent_limit },
		{ "event", 0, "EVENT",
		  "the event that folded stacks show; without -e, also the one "
		  "to sample",
		  .apply = add_shown_event },
		{ "value", 0, "WEIGHT", "period or samples (default period)", .apply = set_value },
		{ "no-inline", 0, NULL, "leave out inlined frames",
		  SETS(report.inline_frames, false) },
		{ "no-demangle", 0, NULL, "keep C++ and Rust names mangled",
		  SETS(report.demangle, false) },
		{ 0 },
	},
};
