/* `bpfprof stat`: count without sampling. */
#include <sys/param.h>

#include "base/clock.h"
#include "cli/operands.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "recorder/counting.h"
#include "report/output.h"

#define AFTER_THE_CLOCK \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
#define NEVER UINT64_MAX

static int count(struct session *session, void *context, struct error *err)
{
	const struct settings *settings = session->settings;
	auto_free(counting) struct counting *counting = NULL;
	struct outputs *outputs = context;

	if (counting_start(&session->events, session->targets, &counting, err) < 0)
		return -1;

	uint64_t next = monotonic_ns();
	uint64_t end = settings->duration_ns ? next + settings->duration_ns : NEVER;

	for (bool last = false; !last && !outputs_all_closed(outputs);) {
		next = settings->interval_ns
			       ? MIN(MAX(next + settings->interval_ns, monotonic_ns() + 1), end)
			       : end;
		last = counting_run(counting, next, session->signals.fd) != RECORDER_DEADLINE ||
		       next == end;

		auto_free(profile) struct profile *profile = counting_cut(counting);

		if (last)
			signals_pass_on(&session->signals, session->targets);
		if (outputs_write(outputs, profile, &settings->report, err) < 0)
			return -1;
	}
	return 0;
}

/* perf stat's, with its choice of clock. */
static const char *default_events(const struct target_options *targets)
{
	bool by_task =
		targets->pids.size || targets->tids.size || targets->user ||
		(targets->command && !targets->all && !targets->cpus.size && !targets->cgroup);

	return by_task ? "task-clock," AFTER_THE_CLOCK : "cpu-clock," AFTER_THE_CLOCK;
}

static int run(struct settings *settings)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	struct error err;

	if (!settings->events.size)
		vector_push(&settings->events, default_events(&settings->targets));
	/* With a period, no frequency is chosen and remarked on. */
	settings->event_defaults = (struct event_defaults){ .counting = true, .period = 1 };
	settings->report.counts_only = true;
	settings->report.intervals = settings->interval_ns;
	if (outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, &outputs, &err) < 0)
		return fail(&err);
	settings->targets.command_stdout_to_stderr = outputs_stdout_format(outputs) == FORMAT_JSON;
	return session_run(settings, count, outputs);
}

static int add_events(struct settings *settings, const char *value,
		      struct error *err __attribute__((unused)))
{
	vector_push(&settings->events, value);
	return 0;
}

static bool shows_counts(enum report_format format)
{
	return format_can(format, FORMAT_COUNTS);
}

static int add_output(struct settings *settings, const char *value, struct error *err)
{
	enum report_format format;

	if (report_format_of_path(value, &format, err) < 0 || !shows_counts(format))
		return error_usage(err, "stat cannot write '%s': -o takes FILE.txt or FILE.json",
				   value);
	vector_push(&settings->output_paths, value);
	return 0;
}

static int set_format(struct settings *settings, const char *value, struct error *err)
{
	if (report_parse_format(value, &settings->stdout_format, err) < 0 ||
	    !shows_counts(settings->stdout_format))
		return error_usage(err, "stat has no format '%s': choose from table, json", value);
	return 0;
}

static const struct option_group counting_group = {
	"Counting",
	(const struct option_spec[]){
		{ "events", 'e', "EVENT,...", "in perf's syntax (default: those of perf stat)",
		  .apply = add_events },
		{ "event", 0, "EVENT,...", "the same as --events", .apply = add_events },
		{ "output", 'o', "FILE", "write FILE.txt or .json instead of stdout; repeatable",
		  .apply = add_output },
		{ "format", 0, "FORMAT", "for stdout: table or json (default table)",
		  .apply = set_format, .choices = "table json" },
		{ 0 },
	},
};

const struct subcommand stat_subcommand = {
	.name = "stat",
	.operands = "[DURATION] [[--] COMMAND...]",
	.summary = "count events without sampling",
	.groups = (const struct option_group *const[]){ &counting_group, &interval_option_group,
							&target_option_group, &general_option_group,
							NULL },
	.take_operands = operands_take_like_perf,
	.run = run,
};
