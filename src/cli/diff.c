/* `bpfprof diff`: compares two saved profiles. */
#include "diff/diff.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/history.h"
#include "cli/inputs.h"
#include "cli/options_time.h"
#include "cli/subcommand.h"
#include "profile/runs.h"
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

static int add_old(struct settings *settings, const char *value,
		   struct error *err __attribute__((unused)))
{
	vector_push(&settings->sides[0], value);
	settings->open_side = 1;
	return 0;
}

static int add_new(struct settings *settings, const char *value,
		   struct error *err __attribute__((unused)))
{
	vector_push(&settings->sides[1], value);
	settings->open_side = 2;
	return 0;
}

static const struct option_group gate_option_group = {
	"Gate",
	(const struct option_spec[]){
		{ "fail-over", 0, "POINTS",
		  "exit with 3 if a row's share, in the column of --order, grew by more than POINTS and beyond noise; under --absolute, if its cost or the total did, by that percentage of the old total",
		  .apply = set_gate },
		{ "absolute", 0, NULL,
		  "compare cost per run, or cores for spans, instead of shares",
		  SETS(is_absolute, true) },
		{ "old", 0, "FILE",
		  "in place of OLD: this file and those that follow are runs of the old build",
		  .apply = add_old },
		{ "new", 0, "FILE", "the same for NEW", .apply = add_new },
		{ 0 },
	},
};

static int take_operand(struct settings *settings, char *const *words,
			bool after_dashes __attribute__((unused)),
			struct error *err __attribute__((unused)))
{
	string_list *list = settings->open_side ? &settings->sides[settings->open_side - 1]
						: &settings->operands;

	vector_push(list, words[0]);
	return 1;
}

static int settle_sides(struct settings *settings, struct error *err)
{
	const string_list *operands = &settings->operands;
	size_t from_stdin = 0;

	if (!settings->open_side &&
	    (operands->size == 2 ||
	     (operands->size == 1 && strchr(settings->report.time_ranges ?: "", ':')))) {
		vector_push(&settings->sides[0], operands->items[0]);
		vector_push(&settings->sides[1], operands->items[operands->size - 1]);
	} else if (operands->size || !settings->sides[0].size || !settings->sides[1].size) {
		return error_usage(
			err, "diff compares two profiles: write 'bpfprof diff OLD NEW', or for "
			     "several runs of each 'bpfprof diff --old FILE... --new FILE...'");
	}
	if (settings->open_side && history_wanted(settings))
		return error_usage(
			err,
			"--old and --new take files: with --store, write the spans as OLD NEW");
	for (size_t side = 0; side < ARRAY_SIZE(settings->sides); side++) {
		vector_for_each(path, &settings->sides[side])
			from_stdin += !strcmp(*path, "-");
	}
	if (from_stdin > 1)
		return error_usage(
			err, "stdin can be only one of the two profiles: give the other as a file");
	return 0;
}

static int check_usage(const struct settings *settings, struct error *err)
{
	const struct report_options *report = &settings->report;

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

struct side {
	struct profile *profile;
	char *title;
	uint64_t recorded_ns;
};

static void side_deinit(struct side *side)
{
	profile_free(side->profile);
	free(side->title);
}
#define auto_side __attribute__((cleanup(side_deinit)))

static int load_whole(const struct settings *settings, bool is_new, const char *operand,
		      struct profile **ret, uint64_t *recorded_ns, struct error *err)
{
	if (history_wanted(settings))
		return history_load_range(settings, operand, is_new ? "new" : "old", ret,
					  recorded_ns, err)
			       ?: name_inputs(settings, *ret, err);
	return load_inputs(settings, &operand, 1, ret, err);
}

static int load_run(const struct settings *settings, bool is_new, const char *operand,
		    struct side *side, struct error *err)
{
	auto_free(profile) struct profile *whole = NULL;

	if (load_whole(settings, is_new, operand, &whole, &side->recorded_ns, err) < 0 ||
	    report_view_time_of_side(whole, &settings->report, is_new, &side->profile, err) < 0)
		return -1;
	/* Parts of a run may differ in length, as spans do. */
	if (side->profile && settings->report.time_ranges && !settings->open_side)
		side->recorded_ns = side->profile->duration_ns;
	if (!side->profile)
		side->profile = take(whole);
	return 0;
}

static int load(const struct settings *settings, bool is_new, struct side *side, struct error *err)
{
	const string_list *operands = &settings->sides[is_new];

	side->title = operands->size > 1
			      ? xasprintf("%s and %zu more", operands->items[0], operands->size - 1)
			      : xstrdup(operands->items[0]);
	if (operands->size == 1)
		return load_run(settings, is_new, operands->items[0], side, err);

	auto_free(profile_merger) struct profile_merger *merger =
		profile_merger_new((struct merge_options){ 0 });
	uint32_t count = 0;

	vector_for_each(operand, operands) {
		auto_side struct side run = { 0 };

		if (load_run(settings, is_new, *operand, &run, err) < 0 ||
		    profile_merger_add_runs(merger, run.profile, &count, err) < 0)
			return -1;
	}
	side->profile = profile_merger_finish(take(merger));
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
					      settings->is_absolute, settings->gate_points };
	auto_free(outputs) struct outputs *outputs = NULL;
	auto_side struct side before = { 0 }, after = { 0 };
	auto_free(diff) struct diff *diff = NULL;
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (settings->shown_events.size)
		settings->report.event =
			settings->shown_events.items[settings->shown_events.size - 1];
	if (settle_sides(settings, &err) < 0 || check_usage(settings, &err) < 0 ||
	    open_outputs(settings, &outputs, &err) < 0 || load(settings, 0, &before, &err) < 0 ||
	    load(settings, 1, &after, &err) < 0 ||
	    diff_new(&(struct diff_input){ before.profile, before.title, before.recorded_ns },
		     &(struct diff_input){ after.profile, after.title, after.recorded_ns },
		     &options, &diff, &err) < 0)
		return fail(&err);
	if (history_wanted(settings) && !settings->report.time_ranges)
		history_note_overlap(before.profile, after.profile);
	diff_note_doubts(diff);
	if (!settings->report.no_pager)
		outputs_use_pager(outputs);
	if (outputs_write_with(outputs, write_diff, diff, &err) < 0)
		return fail(&err);
	diff_note_regressions(diff);
	return diff_fails_gate(diff) ? EXIT_REGRESSION : EXIT_SUCCESS;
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
