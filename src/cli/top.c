/* `bpfprof top`: the live view. */
#include "base/clock.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "report/output.h"
#include "tui/live.h"
#include "tui/terminal.h"

#define DEFAULT_REFRESH_NS NS_PER_SECOND

static int show(struct session *session, void *outputs, struct error *err)
{
	const struct settings *settings = session->settings;
	const struct live_options options = { .report = &settings->report,
					      .refresh_ns =
						      settings->interval_ns ?: DEFAULT_REFRESH_NS,
					      .quit_fd = session->signals.fd };
	auto_free(profile) struct profile *last = NULL;

	if (session_start_recorder(session, err) < 0 ||
	    live_run(session->recorder, &options, &last, err) < 0)
		return -1;
	recorder_free(take(session->recorder));
	/* Takes the signal that ended the view, which would else cut the writing short. */
	signals_pass_on(&session->signals, session->targets);
	return outputs ? outputs_write(outputs, last, &settings->report, err) : 0;
}

static int run(struct settings *settings)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	bool reports = settings->output_paths.size || settings->stdout_format != FORMAT_NONE;
	struct error err;

	if (report_has_key(&settings->report, SORT_TIME)) {
		error_fill(
			&err, 0, true,
			"top shows the present, so it has no -s time: use it in a recording with --time-quantum");
		return fail(&err);
	}
	if (terminal_check(&err) < 0 ||
	    (reports && outputs_open(settings->output_paths.items, settings->output_paths.size,
				     settings->stdout_format, &outputs, &err) < 0))
		return fail(&err);
	return session_run(settings, show, outputs);
}

static int refuse_operand(struct settings *settings __attribute__((unused)), char *const *words,
			  bool after_dashes __attribute__((unused)), struct error *err)
{
	return error_usage(
		err,
		"top takes no duration or command, such as '%.100s': -I sets the refresh, and -p "
		"watches a command that you start elsewhere",
		words[0]);
}

const struct subcommand top_subcommand = {
	.name = "top",
	.operands = "",
	.summary = "show what is hot now; -I sets the refresh, -o keeps the last screen's profile",
	.groups = (const struct option_group *const[]){ &event_option_group, &interval_option_group,
							&target_option_group,
							&named_target_option_group,
							&output_option_group, &general_option_group,
							NULL },
	.take_operands = refuse_operand,
	.run = run,
};
