/* `bpfprof` and `bpfprof record`: sample, then report. */
#include <string.h>

#include "base/clock.h"
#include "capture/command.h"
#include "cli/chosen_events.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/subcommand.h"
#include "report/output.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)
#define NEVER UINT64_MAX

static int take_command(struct settings *settings, char *const *words)
{
	int count = 0;

	settings->targets.command = words;
	while (words[count])
		count++;
	return count;
}

/* Returns 0 if the word is no duration. */
static int take_duration(struct settings *settings, const char *word, struct error *err)
{
	uint64_t ns;

	if (!parse_duration(word, &ns))
		return 0;
	if (!ns)
		return error_usage(err,
				   "a duration of %s would sample nothing: give a longer one, "
				   "or none to run until Ctrl-C",
				   word);
	if (settings->duration_ns)
		return error_usage(
			err, "'%s' is a second duration: give one, and join ids with commas", word);
	settings->duration_ns = ns;
	return 1;
}

static int refuse_operand(const char *word, struct error *err)
{
	const char *nearest = subcommand_nearest(word);

	if (subcommand_find(word))
		return error_usage(err, "the subcommand comes first: write 'bpfprof %s [OPTIONS]'",
				   word);
	if (nearest)
		return error_usage(err, "unknown subcommand '%s': did you mean '%s'?", word,
				   nearest);
	if (strspn(word, ".0123456789") && strncmp(word, "./", 2) && strncmp(word, "../", 3))
		return error_usage(err, "bad duration '%s': write 10, 0.5, 250ms, 5m, 2h or 7d",
				   word);
	return error_usage(err,
			   "'%s' is no subcommand or duration: to profile it as a command, "
			   "write '-- %s'; or see 'bpfprof --help'",
			   word, word);
}

static int take_default_operands(struct settings *settings, char *const *words, bool after_dashes,
				 struct error *err)
{
	if (after_dashes)
		return take_command(settings, words);
	return take_duration(settings, words[0], err) ?: refuse_operand(words[0], err);
}

static int take_record_operands(struct settings *settings, char *const *words, bool after_dashes,
				struct error *err)
{
	if (after_dashes)
		return take_command(settings, words);
	return take_duration(settings, words[0], err) ?: take_command(settings, words);
}

static void sample_until_done(const struct settings *settings, struct recorder *recorder,
			      int signal_fd)
{
	uint64_t start = monotonic_ns();
	uint64_t end = settings->duration_ns ? start + settings->duration_ns : NEVER;

	/* A launched command shares our stderr, and the line would garble what it writes. */
	if (settings->targets.command || !progress_possible()) {
		recorder_run(recorder, end, signal_fd);
		return;
	}
	for (uint64_t now = start; now < end; now = monotonic_ns()) {
		uint64_t next = now + PROGRESS_INTERVAL_NS;

		progress_show(now - start, settings->duration_ns, recorder_progress(recorder));
		if (recorder_run(recorder, next < end ? next : end, signal_fd) != RECORDER_DEADLINE)
			break;
	}
	progress_clear();
}

static int capture(struct settings *settings, event_list *events, struct targets *targets,
		   const struct signals *signals, struct profile **ret, struct error *err)
{
	auto_free(recorder) struct recorder *recorder = NULL;

	if (recorder_open(&settings->recorder, events, targets, &recorder, err) < 0 ||
	    chosen_events_select(settings, events, err) < 0 || recorder_start(recorder, err) < 0)
		return -1;
	sample_until_done(settings, recorder, signals->fd);
	signals_pass_on(signals, targets);
	*ret = recorder_finish(recorder);
	return 0;
}

/* Returns our own status. All that sampling held is released before any wait for the command. */
static int capture_and_report(struct settings *settings, event_list *events,
			      struct targets *targets, const struct signals *signals,
			      struct outputs *outputs)
{
	auto_free(profile) struct profile *profile = NULL;
	struct error err;

	if (capture(settings, events, targets, signals, &profile, &err) < 0 ||
	    outputs_write(outputs, profile, &settings->report, &err) < 0)
		return fail(&err);
	return EXIT_SUCCESS;
}

static int run_targets(struct settings *settings, event_list *events, struct outputs *outputs)
{
	auto_free(targets) struct targets *targets = NULL;
	auto_signals struct signals signals = { .fd = -1 };
	struct error err;

	if (targets_open(&settings->targets, &targets, &err) < 0 ||
	    signals_init(&signals, &err) < 0)
		return fail(&err);

	int our_status = capture_and_report(settings, events, targets, &signals, outputs);
	const struct command *command = targets_command(targets);

	if (!command || command_state(command) == COMMAND_HELD)
		return our_status;

	int its_status = signals_wait_for_command(&signals, targets);
	return our_status && command_state(command) == COMMAND_STARTED ? our_status : its_status;
}

static int run_record(struct settings *settings)
{
	auto_events event_list events = { 0 };
	auto_free(outputs) struct outputs *outputs = NULL;
	char *const *command = settings->targets.command;
	struct error err;

	if (chosen_events_parse(settings, &events, &err) < 0 ||
	    outputs_open(settings->output_paths.items, settings->output_paths.size,
			 settings->stdout_format, &outputs, &err) < 0)
		return fail(&err);

	int missing_status = command ? command_check(command[0], &err) : 0;
	if (missing_status) {
		note("%s", err.message);
		return missing_status;
	}

	enum report_format format = outputs_stdout_format(outputs);
	settings->targets.command_stdout_to_stderr =
		format != FORMAT_NONE && format != FORMAT_TABLE;
	return run_targets(settings, &events, outputs);
}

static const struct option_group *const groups[] = {
	&event_option_group,
	&target_option_group,
	&output_option_group,
	&general_option_group,
	NULL,
};

const struct subcommand default_subcommand = {
	.operands = "[DURATION] [-- COMMAND...]",
	.summary = "sample, then report",
	.groups = groups,
	.take_operands = take_default_operands,
	.run = run_record,
};

const struct subcommand record_subcommand = {
	.name = "record",
	.operands = "[DURATION] [[--] COMMAND...]",
	.summary = "sample, then report; as in perf, -- is optional",
	.groups = groups,
	.take_operands = take_record_operands,
	.run = run_record,
};
