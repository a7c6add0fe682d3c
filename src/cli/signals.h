/* SIGINT and SIGTERM as readable events, and their way on to a launched command. */
#pragma once

#include "target/targets.h"

struct signals {
	int fd;
	bool interrupt_was_ignored; /* and so still is, in the command */
};

/* Also ignores SIGPIPE and SIGXFSZ. Call it after targets_open(), or the command inherits that. */
int signals_init(struct signals *signals, struct error *err);
/* The signals stay blocked, so that a late one cannot change the exit status. */
void signals_deinit(struct signals *signals);

/* Takes the pending signals, and passes on those that the command has not had itself. */
void signals_pass_on(const struct signals *signals, struct targets *targets);

/* Returns the command's status, or 0 without one. Signals are passed on meanwhile. */
int signals_wait_for_command(const struct signals *signals, struct targets *targets);
