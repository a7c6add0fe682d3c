#include "cli/session.h"

#include "base/user.h"
#include "cli/chosen_events.h"
#include "cli/options_time.h"
#include "cli/subcommand.h"
#include "recorder/advice.h"
#include "target/command.h"

bool session_stdout_is_data(const struct outputs *outputs)
{
	enum report_format format = outputs_stdout_format(outputs);

	return format != FORMAT_NONE && format != FORMAT_TABLE;
}

uint64_t session_deadline(const struct session *session, uint64_t start_ns)
{
	return session->settings->duration_ns ? start_ns + session->settings->duration_ns
					      : UINT64_MAX;
}

int session_start_recorder(struct session *session, struct error *err)
{
	struct settings *settings = session->settings;

	settings->recorder.program =
		settings->targets.command ? settings->targets.command[0] : NULL;
	gethostname(settings->report.host, HOST_NAME_MAX);
	settings->recorder.source_lines = settings_need_lines(settings) || session->is_interactive;
	settings->report.max_sum_bytes = settings->recorder.max_memory ?: DEFAULT_SUM_BYTES;
	if (recorder_open(&settings->recorder, &session->events, session->targets,
			  &session->recorder, err) < 0 ||
	    chosen_events_select(settings, &session->events, err) < 0)
		return -1;
	/* There the report says it. */
	if (!session->is_interactive && !session->has_told_events)
		advise_on_replaced_events(&session->events);
	return recorder_start(session->recorder, err);
}

struct profile *session_finish_recorder(struct session *session)
{
	auto_free(recorder) struct recorder *recorder = take(session->recorder);

	signals_pass_on(&session->signals, session->targets);

	struct profile *profile = recorder_finish(recorder);

	targets_advise_on_children(session->targets, profile);
	return profile;
}

static void add_waiting_events(struct settings *settings)
{
	if (settings->wall)
		vector_push(&settings->events, "wall");
	if (settings->off_cpu && !settings->events.size)
		vector_push(&settings->events, DEFAULT_EVENT);
	if (settings->off_cpu)
		vector_push(&settings->events, "off-cpu");
}

static void hint_at_run_as(const struct target_options *targets)
{
	auto_user struct user user = { 0 };

	if (target_options_sample_command(targets) && !targets->run_as && isatty(STDERR_FILENO) &&
	    user_behind_sudo(&user) && user.name)
		note("the command runs as root: '--run-as %s' runs it as you", user.name);
}

static int run(struct session *session, session_body *body, void *context)
{
	struct settings *settings = session->settings;
	char *const *words = settings->targets.command;
	struct error err;

	add_waiting_events(settings);
	if (time_options_check_recording(settings, &err) < 0 ||
	    chosen_events_parse(settings, &session->events, &err) < 0)
		return fail(&err);

	int missing_status = words ? command_check(words[0], &err) : 0;

	if (missing_status) {
		note("%s", err.message);
		return missing_status;
	}
	hint_at_run_as(&settings->targets);
	if (targets_open(&settings->targets, &session->targets, &err) < 0 ||
	    signals_init(&session->signals, &err) < 0)
		return fail(&err);

	int our_status = body(session, context, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
	const struct command *command = targets_command(session->targets);

	recorder_free(take(session->recorder));
	if (!command || command_state(command) == COMMAND_HELD)
		return our_status;

	int its_status = signals_wait_for_command(&session->signals, session->targets);

	return our_status && command_state(command) == COMMAND_STARTED ? our_status : its_status;
}

int session_run(struct settings *settings, session_body *body, void *context)
{
	struct session session = { .settings = settings, .signals = { .fd = -1 } };
	int status = run(&session, body, context);

	signals_deinit(&session.signals);
	targets_free(session.targets);
	event_list_deinit(&session.events);
	return status;
}
