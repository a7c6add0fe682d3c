/* `bpfprof` and `bpfprof record`: sample, then report. */
#include <sys/param.h>

#include "base/clock.h"
#include "cli/intervals.h"
#include "cli/last_profile.h"
#include "cli/operands.h"
#include "cli/progress.h"
#include "cli/repeat.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "report/output.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

static void sample_with_progress(const struct session *session, uint64_t start, uint64_t end)
{
	for (uint64_t now = start; now < end; now = monotonic_ns()) {
		progress_show(now - start, session->settings->duration_ns,
			      recorder_progress(session->recorder));
		if (recorder_run(session->recorder, MIN(now + PROGRESS_INTERVAL_NS, end),
				 session->signals.fd) != RECORDER_DEADLINE)
			break;
	}
	progress_clear();
}

static int sample_and_report(struct session *session, void *outputs, struct error *err)
{
	const struct settings *settings = session->settings;

	session->is_interactive = !settings->output_paths.size &&
				  outputs_stdout_format(outputs) == FORMAT_TABLE &&
				  isatty(STDOUT_FILENO);
	if (session_start_recorder(session, err) < 0)
		return -1;

	uint64_t start = monotonic_ns();
	uint64_t end = session_deadline(session, start);

	if (progress_possible() && !settings->targets.command) {
		/* A launched command shares our stderr, and the line would garble what it writes.
		 */
		sample_with_progress(session, start, end);
	} else {
		recorder_run(session->recorder, end, session->signals.fd);
	}

	auto_free(profile) struct profile *profile = session_finish_recorder(session);

	if (session->is_interactive)
		last_profile_save(profile);
	/* A command that still runs shares the terminal. */
	if (!settings->report.no_pager &&
	    (!settings->targets.command || targets_exited(session->targets)))
		outputs_use_pager(outputs);
	outputs_note_left_out(outputs, profile, &settings->report);
	return outputs_write(outputs, profile, &settings->report, err);
}

static int run_record(struct settings *settings)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	struct error err;

	if (settings->repeats && (!settings->targets.command || settings->interval_ns)) {
		error_fill(&err, 0, true,
			   "--repeat runs a command again: give one after --, and no -I");
		return fail(&err);
	}
	if (settings->interval_ns)
		return intervals_run(settings);
	if (outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, &outputs, &err) < 0)
		return fail(&err);

	settings->targets.command_stdout_to_stderr = session_stdout_is_data(outputs);
	if (settings->repeats)
		return repeat_run(settings, outputs);
	return session_run(settings, sample_and_report, outputs);
}

static const struct option_group *const groups[] = {
	&event_option_group,   &interval_option_group,
	&target_option_group,  &named_target_option_group,
	&repeat_option_group,  &output_option_group,
	&general_option_group, NULL,
};

const struct subcommand default_subcommand = {
	.operands = "[DURATION] [-- COMMAND...]",
	.summary = "sample, then report",
	.groups = groups,
	.take_operands = operands_take_strictly,
	.run = run_record,
};

const struct subcommand record_subcommand = {
	.name = "record",
	.operands = "[DURATION] [[--] COMMAND...]",
	.summary = "sample, then report; as in perf, -- is optional",
	.groups = groups,
	.take_operands = operands_take_like_perf,
	.run = run_record,
};
