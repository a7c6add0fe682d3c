/* What the subcommands that watch targets share, from the events to the command's exit status. */
#pragma once

#include "cli/settings.h"
#include "cli/signals.h"
#include "report/output.h"

struct session {
	struct settings *settings;
	event_list events;
	struct targets *targets;
	struct signals signals;	   /* its descriptor is the one to wake recorder_run() with */
	bool is_interactive;	   /* its only output is a table on a terminal */
	bool has_told_events;	   /* in an earlier run */
	struct recorder *recorder; /* while it samples */
};

typedef int session_body(struct session *session, void *context, struct error *err);

/*
 * Parses the events, finds the targets, runs `body`, and waits for the command if there is one.
 * Returns the exit status, having printed any error.
 */
int session_run(struct settings *settings, session_body *body, void *context);

/* Whether a command's own output would spoil what stdout carries. */
bool session_stdout_is_data(const struct outputs *outputs);

/* When the duration ends, by monotonic_ns(). Without one, never. */
uint64_t session_deadline(const struct session *session, uint64_t start_ns);

/* Starts sampling, and the command. */
int session_start_recorder(struct session *session, struct error *err);
/* Returns the profile since the last cut, and releases all that sampling held. */
struct profile *session_finish_recorder(struct session *session);
