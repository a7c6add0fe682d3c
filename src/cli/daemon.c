/* `bpfprof daemon`: sample for ever, into a store. */
#include <malloc.h>

#include "cli/options_daemon.h"
#include "cli/options_push.h"
#include "cli/options_serve.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "push/pusher.h"
#include "serve/server.h"
#include "store/times.h"

#define LARGE_BLOCK_BYTES (128 << 10)

static int refuse_operand(struct settings *settings __attribute__((unused)), char *const *words,
			  bool after_dashes __attribute__((unused)), struct error *err)
{
	return error_usage(err,
			   "the daemon takes no operand, such as '%s': name the directory with "
			   "--store, and targets with -p or -G",
			   words[0]);
}

static int keep_history(struct session *session, void *context, struct error *err)
{
	const struct daemon_options *options = context;
	const struct daemon_settings *given = &session->settings->daemon;
	auto_free(daemon) struct daemon *daemon = NULL;
	auto_free(pusher) struct pusher *pusher = NULL;
	auto_free(server) struct server *server = NULL;

	if (server_open(given->listen, given->token_file, &server, err) < 0 ||
	    pusher_open(&session->settings->push, options->window_ns, &pusher, err) < 0 ||
	    daemon_open(options, &daemon, err) < 0 ||
	    (given->has_group && store_share(daemon_store(daemon), given->group, err) < 0) ||
	    session_start_recorder(session, err) < 0 || pusher_start(pusher, daemon, err) < 0 ||
	    server_start(server, daemon, err) < 0)
		return -1;
	note("writing a window to %s every %s", options->store,
	     duration_text(options->window_ns).text);
	if (daemon_run(daemon, session->recorder, session->signals.fd, err) < 0)
		return -1;
	return daemon_finish(daemon, session_finish_recorder(session), err);
}

static int run(struct settings *settings)
{
	struct event_defaults *defaults = &settings->event_defaults;
	struct daemon_options options;
	struct error err;

	if (daemon_options_of(settings, &options, &err) < 0 ||
	    push_options_settle(&settings->push, &err) < 0)
		return fail(&err);
	if (!defaults->frequency && !defaults->period)
		defaults->frequency = DAEMON_FREQUENCY;

	/* Else glibc raises the threshold after the first merge, and keeps the later ones' memory.
	 */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	return session_run(settings, keep_history, &options);
}

static const struct option_group *const groups[] = {
	&daemon_option_group,  &serve_option_group,
	&push_option_group,    &event_option_group,
	&target_option_group,  &named_target_option_group,
	&general_option_group, NULL,
};

const struct subcommand daemon_subcommand = {
	.name = "daemon",
	.operands = "--store DIR",
	.summary = "sample continuously, at " TEXT_OF(DAEMON_FREQUENCY) " Hz, and keep the history",
	.groups = groups,
	.take_operands = refuse_operand,
	.run = run,
};
