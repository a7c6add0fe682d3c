/* `bpfprof report`: report saved profiles, merged. */
#include <signal.h>

#include "cli/history.h"
#include "cli/inputs.h"
#include "cli/last_profile.h"
#include "cli/options_time.h"
#include "cli/series.h"
#include "cli/signals.h"
#include "cli/subcommand.h"
#include "report/output.h"
#include "report/time_ranges.h"
#include "tui/live.h"
#include "tui/terminal.h"

static int take_file(struct settings *settings, char *const *words,
		     bool after_dashes __attribute__((unused)),
		     struct error *err __attribute__((unused)))
{
	vector_push(&settings->operands, words[0]);
	return 1;
}

static int load(struct settings *settings, struct profile **ret, struct error *err)
{
	static const char *const standard_input[] = { "-" };

	if (history_wanted(settings))
		return history_load(settings, ret, err) ?: name_inputs(settings, *ret, err);
	if (settings->operands.size)
		return load_inputs(settings, settings->operands.items, settings->operands.size, ret,
				   err);

	auto_mem char *last =
		isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? last_profile_path() : NULL;

	if (last && !access(last, F_OK)) {
		note("showing the last run, from %s", last);
		return load_inputs(settings, (const char *[]){ last }, 1, ret, err);
	}
	if (isatty(STDIN_FILENO))
		return error_usage(
			err,
			"report needs a saved profile: name a file, or pipe one in; 'bpfprof -o FILE.pb.gz' saves one");
	return load_inputs(settings, standard_input, 1, ret, err);
}

static int choose_event(struct settings *settings, const struct profile *profile, struct error *err)
{
	const struct profile_event *event, *pair[2];

	if (settings->shown_events.size)
		settings->report.event =
			settings->shown_events.items[settings->shown_events.size - 1];
	if (report_find_event(profile, settings->report.event, &event, err) < 0)
		return -1;
	if (settings->report.ratio &&
	    report_find_ratio(profile, settings->report.ratio, pair, err) < 0)
		return -1;
	if (settings->report.value == VALUE_SAMPLES && event->info.counts_unknown)
		return error_usage(
			err, "event '%.100s' has weights and no sample counts: use --value period",
			event->info.name);
	return 0;
}

static int browse(struct settings *settings, struct error *err)
{
	auto_free(profile) struct profile *profile = NULL, *in_time = NULL;
	struct signals signals;

	if (settings->output_paths.size || settings->stdout_format || settings->history.series)
		return error_usage(
			err,
			"--tui writes no report: leave out -o, --format and --series, or save with its key s");
	if (terminal_check(err) < 0 || load(settings, &profile, err) < 0 ||
	    choose_event(settings, profile, err) < 0 ||
	    report_view_time(profile, &settings->report, &in_time, err) < 0 ||
	    signals_init(&signals, err) < 0)
		return -1;

	int result = live_browse(in_time ? take(in_time) : take(profile),
				 &(struct live_options){ &settings->report, .quit_fd = signals.fd },
				 err);

	signals_deinit(&signals);
	return result;
}

static int run_report(struct settings *settings)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	auto_free(profile) struct profile *profile = NULL;
	struct error err;

	if (settings->report.browses)
		return browse(settings, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
	if (history_wanted(settings))
		gethostname(settings->report.host, HOST_NAME_MAX);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, &outputs, &err) < 0)
		return fail(&err);
	if (!settings->report.no_pager)
		outputs_use_pager(outputs);
	if (settings->history.series)
		return series_report(settings, outputs, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
	if (load(settings, &profile, &err) < 0 || choose_event(settings, profile, &err) < 0)
		return fail(&err);
	outputs_note_left_out(outputs, profile, &settings->report);
	if (outputs_write(outputs, profile, &settings->report, &err) < 0)
		return fail(&err);
	return EXIT_SUCCESS;
}

static const struct option_group browsing_option_group = {
	"Browsing",
	(const struct option_spec[]){
		{ "tui", 0, NULL, "browse the profile with the keys of top",
		  SETS(report.browses, true) },
		{ 0 },
	},
};

static const struct option_group *const groups[] = {

	&history_option_group,
	&time_option_group,
	&output_option_group,
	&symbol_option_group,
	&browsing_option_group,
	&general_option_group,
	NULL,
};

const struct subcommand report_subcommand = {
	.name = "report",
	.operands = "FILE...",
	.summary = "report saved profiles, merged: pprof, folded stacks or perf.data; - is stdin",
	.groups = groups,
	.take_operands = take_file,
	.run = run_report,
};
