/* A launched command, held between fork and exec so that its counters can be opened. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/user.h"

/*
 * Looks for the program as execvp() will, so that a typing mistake is found before anything is
 * set up. Returns 0, or a shell's status for the failure: 126 or 127.
 */
int command_check(const char *program, struct error *err);

enum command_state {
	COMMAND_HELD,
	COMMAND_STARTED,
	COMMAND_EXEC_FAILED,
};

struct command;

/* `argv` ends in NULL and must outlive the command. */
int command_fork(char *const *argv, bool stdout_to_stderr, const char *preload,
		 const struct user *user, struct command **ret, struct error *err);
/* A command that was never started is ended; one that was is left alone. */
void command_free(struct command *command);
DEFINE_AUTO_FREE(command)

pid_t command_pid(const struct command *command);

/* Returns once the exec has succeeded or failed. */
int command_start(struct command *command, struct error *err);
enum command_state command_state(const struct command *command);

/* Whether the signals that a terminal sends to us reach it too. */
bool command_in_our_group(const struct command *command);
void command_signal(struct command *command, int signal);

/* Once it has exited: its time, with that of the descendants that were waited for. */
bool command_final_time(struct command *command, uint64_t *user_ns, uint64_t *system_ns);

/* Its status, as a shell would give it. */
int command_wait(struct command *command);
