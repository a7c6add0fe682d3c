/* `bpfprof diff`: compares two saved profiles. */
#include "diff/diff.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/history.h"
#include "cli/inputs.h"
#include "cli/options_time.h"
#include "cli/subcommand.h"
#include "report/output.h"
#include "report/time_ranges.h"

#define EXIT_REGRESSION 3

static int set_gate(struct settings *settings, const char *value, struct error *err)
{
	struct report_options parsed;

	if (report_parse_percent_limit(value, &parsed, err) < 0)
		return error_usage(
			err,
			"bad margin '%.100s': --fail-over takes percentage points from 0 to 100, such as 0.5",
			value);
	settings->has_gate = true;
	settings->gate_points = parsed.percent_limit;
	return 0;
}

static const struct option_group gate_option_group = {
	"Gate",
	(const struct option_spec[]){
		{ "fail-over", 0, "POINTS",
		  "exit with 3 if a row's share, in the column of --order, grew by more than POINTS and beyond sampling noise",
		  .apply = set_gate },
		{ 0 },
	},
};

static int take_operand(struct settings *settings, char *const *words,
			bool after_dashes __attribute__((unused)),
			struct error *err __attribute__((unused)))
{
	vector_push(&settings->operands, words[0]);
	return 1;
}

static int check_usage(const struct settings *settings, struct error *err)
{
	const struct report_options *report = &settings->report;
	const char *const *operands = settings->operands.items;

	if (settings->operands.size != 2)
		return error_usage(
			err, "diff compares two profiles: write 'bpfprof diff OLD NEW'. "
			     "To merge several first, use 'bpfprof report FILE... -o SUM.pb.gz'");
	if (!strcmp(operands[0], "-") && !strcmp(operands[1], "-"))
		return error_usage(
			err, "stdin can be only one of the two profiles: give the other as a file");

	if (report->ratio)
		return error_usage(
			err, "a diff has no --ratio: use it with 'bpfprof report' on each profile");
	return 0;
}

static int open_outputs(const struct settings *settings, struct outputs **ret, struct error *err)
{
	if (outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, ret, err) < 0)
		return -1;
	for (enum report_format format = FORMAT_TABLE; format < FORMAT_END; format++) {
		if (outputs_use(*ret, format) && diff_check_format(format, err) < 0)
			return -1;
	}
	return 0;
}

static int load_whole(const struct settings *settings, size_t operand, struct profile **ret,
		      struct error *err)
{
	if (history_wanted(settings))
		return history_load_range(settings, settings->operands.items[operand],
					  operand ? "new" : "old", ret, err)
			       ?: name_inputs(settings, *ret, err);
	return load_inputs(settings, &settings->operands.items[operand], 1, ret, err);
}

static int load(const struct settings *settings, size_t operand, struct profile **ret,
		struct error *err)
{
	auto_free(profile) struct profile *whole = NULL;

	if (load_whole(settings, operand, &whole, err) < 0 ||
	    report_view_time_of_side(whole, &settings->report, operand, ret, err) < 0)
		return -1;
	if (!*ret)
		*ret = take(whole);
	return 0;
}

static int write_diff(const void *diff, enum report_format format, struct screen screen, FILE *out,
		      struct error *err)
{
	return diff_write(diff, format, screen, out, err);
}

static int run(struct settings *settings)
{
	const struct diff_options options = { &settings->report, settings->has_gate,
					      settings->gate_points };
	auto_free(outputs) struct outputs *outputs = NULL;
	auto_free(profile) struct profile *before = NULL, *after = NULL;
	auto_free(diff) struct diff *diff = NULL;
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (settings->shown_events.size)
		settings->report.event =
			settings->shown_events.items[settings->shown_events.size - 1];
	if (settings->operands.size == 1 && strchr(settings->report.time_ranges ?: "", ':'))
		vector_push(&settings->operands, settings->operands.items[0]);
	if (check_usage(settings, &err) < 0 || open_outputs(settings, &outputs, &err) < 0 ||
	    load(settings, 0, &before, &err) < 0 || load(settings, 1, &after, &err) < 0 ||
	    diff_new(&(struct diff_input){ before, settings->operands.items[0] },
		     &(struct diff_input){ after, settings->operands.items[1] }, &options, &diff,
		     &err) < 0)
		return fail(&err);
	if (history_wanted(settings) && !settings->report.time_ranges)
		history_note_overlap(before, after);
	diff_note_doubts(diff);
	if (!settings->report.no_pager)
		outputs_use_pager(outputs);
	if (outputs_write_with(outputs, write_diff, diff, &err) < 0)
		return fail(&err);
	return diff_note_regressions(diff) ? EXIT_REGRESSION : EXIT_SUCCESS;
}

const struct subcommand diff_subcommand = {
	.name = "diff",
	.operands = "OLD NEW",
	.summary =
		"compare two profiles, or with --store two spans T..T, telling changes from noise",
	.groups = (const struct option_group *const[]){ &gate_option_group, &store_option_group,
							&diff_time_option_group,
							&output_option_group, &symbol_option_group,
							&general_option_group, NULL },
	.take_operands = take_operand,
	.run = run,
};
