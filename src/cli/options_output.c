/* The options that shape a report and say where it goes. */
#include "cli/options.h"

#include <string.h>

#include "report/selection.h"
#include "report/task_filter.h"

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

static int set_frames(struct settings *settings, const char *value, struct error *err)
{
	return frame_choice_parse(value, &settings->report.frames, err);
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

static int set_parent(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_parent(value, &settings->report, err);
}

static int set_graph(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_graph(value, &settings->report, err);
}

static int show_graph(struct settings *settings, const char *value __attribute__((unused)),
		      struct error *err __attribute__((unused)))
{
	settings->report.graph.kind = GRAPH_GRAPH;
	return 0;
}

static int set_names(const char *option, const char *value, const char **names, struct error *err)
{
	if (!value[strspn(value, ", \t\r\n")])
		return error_usage(err, "%s got no name: give one, or several between commas",
				   option);
	*names = value;
	return 0;
}

static int set_comms(struct settings *settings, const char *value, struct error *err)
{
	return set_names("--comms", value, &settings->report.filters.comms, err);
}

static int set_dsos(struct settings *settings, const char *value, struct error *err)
{
	return set_names("--dsos", value, &settings->report.filters.dsos, err);
}

static int set_symbols(struct settings *settings, const char *value, struct error *err)
{
	return set_names("--symbols", value, &settings->report.filters.symbols, err);
}

static int set_focus(struct settings *settings, const char *value, struct error *err)
{
	settings->report.filters.focus = value;
	return selection_check_pattern("--focus", value, err);
}

static int set_ignore(struct settings *settings, const char *value, struct error *err)
{
	settings->report.filters.ignore = value;
	return selection_check_pattern("--ignore", value, err);
}

static int set_hidden(struct settings *settings, const char *value, struct error *err)
{
	settings->report.hidden = value;
	return selection_check_pattern("--hide", value, err);
}

static int set_collapsed(struct settings *settings, const char *value, struct error *err)
{
	settings->report.collapsed = value;
	return selection_check_pattern("--collapse", value, err);
}

#define TASK_FILTER_SETTER(name, filter)                                                 \
	static int name(struct settings *settings, const char *value, struct error *err) \
	{                                                                                \
		return task_filter_parse(filter, value, &settings->report.filters, err); \
	}

TASK_FILTER_SETTER(set_pids, FILTER_PIDS)
TASK_FILTER_SETTER(set_tids, FILTER_TIDS)
TASK_FILTER_SETTER(set_cgroups, FILTER_CGROUPS)
TASK_FILTER_SETTER(set_units, FILTER_UNITS)
TASK_FILTER_SETTER(set_containers, FILTER_CONTAINERS)

static int add_label_filter(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_label(value, &settings->report, err);
}

static int set_percentage(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_percentage(value, &settings->report, err);
}

static int set_ratio(struct settings *settings, const char *value, struct error *err)
{
	if (!strchr(value, '/'))
		return error_usage(
			err,
			"--ratio '%.100s' is not two events with a slash between them, such as instructions/cycles",
			value);
	settings->report.ratio = value;
	return 0;
}

const struct option_group output_option_group = {
	"Output",
	(const struct option_spec[]){
		{ "output", 'o', "FILE",
		  "write FILE" FORMAT_SUFFIXES_IN_WORDS " instead of stdout; repeatable",
		  .apply = add_output },
		{ "format", 0, "FORMAT", "for stdout: " FORMAT_NAMES_IN_WORDS " (default table)",
		  .apply = set_format, .choices = FORMAT_CHOICES },
		{ "folded", 'f', NULL, "the same as --format folded", .apply = set_folded },
		{ "sort", 's', "KEY,...",
		  "what a row is: comm, pid, tid, dso, symbol, parent, cpu, cgroup, unit, container, srcline, language, time, cmdline, caller, wait, lock, data, label:KEY or inclusive (default comm,dso,symbol)",
		  .apply = set_sort,
		  .choices =
			  "comm pid tid dso symbol parent cpu cgroup unit container srcline language time cmdline caller wait lock data inclusive" },
		{ "order", 0, "COLUMN",
		  "order rows by total, which includes callees, or by self (default total)",
		  .apply = set_order, .choices = "total self" },
		{ "children", 0, NULL, "show total and self (default)",
		  SETS(report.children, true) },
		{ "no-children", 0, NULL, "show self alone", SETS(report.children, false) },
		{ "show-nr-samples", 'n', NULL, "add a column of sample counts",
		  SETS(report.show_samples, true) },
		{ "parent", 0, "REGEX", "split rows by the matching function nearest the leaf",
		  .apply = set_parent },
		{ "exclude-other", 'x', NULL, "hide samples that have no such parent",
		  SETS(report.filters.exclude_other, true) },
		{ "graph", 0, "KIND[,MIN%][,ORDER]",
		  "call graphs under the rows: graph, flat, fractal or none; the least share to show (default 0.5); caller or callee first",
		  .apply = set_graph, .choices = "graph flat fractal none caller callee" },
		{ "show-graph", 'g', NULL, "the same as --graph graph", .apply = show_graph },
		{ "comms", 0, "NAME,...", "only samples of these commands", .apply = set_comms },
		{ "pids", 0, "PID,...", "only samples of these processes", .apply = set_pids },
		{ "tids", 0, "TID,...", "only samples of these threads", .apply = set_tids },
		{ "cgroups", 0, "PATH,...", "only samples in or below these cgroups",
		  .apply = set_cgroups },
		{ "units", 0, "UNIT,...", "only samples of these systemd units",
		  .apply = set_units },
		{ "containers", 0, "ID,...", "only samples of the containers whose ids start so",
		  .apply = set_containers },
		{ "dsos", 0, "NAME,...", "only samples taken in these files", .apply = set_dsos },
		{ "symbols", 0, "NAME,...", "only samples taken in these functions",
		  .apply = set_symbols },
		{ "label", 0, "KEY=VALUE",
		  "only samples with this label; also KEY!=VALUE, or KEY for any value; repeatable",
		  .apply = add_label_filter },
		{ "focus", 0, "REGEX", "only stacks with a matching function", .apply = set_focus },
		{ "ignore", 0, "REGEX", "no stacks with a matching function", .apply = set_ignore },
		{ "percentage", 0, "KIND",
		  "absolute: of the whole event (default); relative: of what the filters keep",
		  .apply = set_percentage, .choices = "absolute relative" },
		{ "percent-limit", 0, "P", "hide rows under P percent",
		  .apply = set_percent_limit },
		{ "event", 0, "EVENT",
		  "the event that one-event formats show; without -e, also the one "
		  "to sample",
		  .apply = add_shown_event },
		{ "group", 0, NULL, "show the events side by side",
		  SETS(report.side_by_side, true) },
		{ "ratio", 0, "EVENT/EVENT",
		  "two events side by side, with their ratio for each row", .apply = set_ratio },
		{ "counts", 0, NULL,
		  "add the counters' readings and the times, as stat prints them",
		  SETS(report.counts, true) },
		{ "value", 0, "WEIGHT",
		  "weigh by period, the events or time counted, or by samples (default period)",
		  .apply = set_value, .choices = "period samples" },
		{ "frames", 0, "KIND",
		  "all (default); managed: only interpreted and JIT-compiled code, which takes the time "
		  "of its native callees; native: the reverse; app: no start-up code, standard library or kernel",
		  .apply = set_frames, .choices = "all managed native app" },
		{ "hide", 0, "REGEX",
		  "take matching functions out of stacks; their callers get their time",
		  .apply = set_hidden },
		{ "collapse", 0, "REGEX", "fold all that matching functions call into them",
		  .apply = set_collapsed },
		{ "full-names", 0, NULL,
		  "keep C++ and Rust names whole on a terminal and in flame graphs",
		  SETS(report.full_names, true) },
		{ "no-pager", 0, NULL, "on a terminal, do not send the table through $PAGER",
		  SETS(report.no_pager, true) },
		{ "no-inline", 0, NULL, "leave out inlined frames",
		  SETS(report.inline_frames, false) },
		{ "no-demangle", 0, NULL, "keep C++ and Rust names mangled",
		  SETS(report.demangle, false) },
		{ 0 },
	},
};
