/* `bpfprof` and `bpfprof record`: sample, then report. */
#include <sys/param.h>

#include "base/clock.h"
#include "cli/operands.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "report/output.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)
#define NEVER UINT64_MAX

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

/* Reports every interval but the last, which ends with the sampling. */
static int sample_intervals(const struct session *session, struct outputs *outputs, uint64_t start,
			    uint64_t end, struct error *err)
{
	uint64_t interval = session->settings->interval_ns;

	while (!outputs_all_closed(outputs)) {
		/* On the start's grid, so that a slow report makes one interval longer and no
		 * drift. */
		uint64_t next = start + ((monotonic_ns() - start) / interval + 1) * interval;

		if (recorder_run(session->recorder, MIN(next, end), session->signals.fd) !=
			    RECORDER_DEADLINE ||
		    next >= end)
			break;

		auto_free(profile) struct profile *profile = recorder_cut(session->recorder);

		if (outputs_write(outputs, profile, &session->settings->report, err) < 0)
			return -1;
	}
	return 0;
}

static int sample_and_report(struct session *session, void *outputs, struct error *err)
{
	const struct settings *settings = session->settings;

	if (session_start_recorder(session, err) < 0)
		return -1;

	uint64_t start = monotonic_ns();
	uint64_t end = settings->duration_ns ? start + settings->duration_ns : NEVER;

	if (settings->interval_ns) {
		if (sample_intervals(session, outputs, start, end, err) < 0)
			return -1;
	} else if (progress_possible() && !settings->targets.command) {
		/* A launched command shares our stderr, and the line would garble what it writes.
		 */
		sample_with_progress(session, start, end);
	} else {
		recorder_run(session->recorder, end, session->signals.fd);
	}

	auto_free(profile) struct profile *profile = session_finish_recorder(session);

	return outputs_write(outputs, profile, &settings->report, err);
}

static int run_record(struct settings *settings)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	struct error err;

	if (outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, &outputs, &err) < 0)
		return fail(&err);

	settings->report.intervals = settings->interval_ns;

	enum report_format format = outputs_stdout_format(outputs);

	settings->targets.command_stdout_to_stderr =
		format != FORMAT_NONE && format != FORMAT_TABLE;
	return session_run(settings, sample_and_report, outputs);
}

static const struct option_group *const groups[] = {
	&event_option_group,  &interval_option_group, &target_option_group,
	&output_option_group, &general_option_group,  NULL,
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
