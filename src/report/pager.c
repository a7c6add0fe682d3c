#include "report/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/user.h"

/* The report is shown even if the shell cannot find or run the pager. */
#define PAGE_OR_PRINT "eval \"$1\"; case $? in 126 | 127) cat ;; esac"

static _Noreturn void run_pager(const char *command, const struct user *user, int input,
				int terminal)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	if (dup2(input, STDIN_FILENO) < 0 || dup2(terminal, STDOUT_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(STDERR_FILENO + 1);
	if (!user_become(user)) {
		execl("/bin/cat", "cat", NULL);
		_exit(EXIT_FAILURE);
	}
	if (user)
		user_set_environment(user);
	/* As git has it: leave at once if it fits, keep colours, and leave the text on the screen.
	 */
	setenv("LESS", "FRX", false);
	execl("/bin/sh", "sh", "-c", "trap : INT QUIT; " PAGE_OR_PRINT, "sh", command, NULL);
	_exit(EXIT_FAILURE);
}

struct pager pager_start(int terminal)
{
	const char *chosen = getenv("PAGER");
	auto_mem char *command =
		text_trimmed(chosen ?: "command -v less >/dev/null && exec less; exec cat");
	struct pager pager = { .fd = terminal };
	auto_user struct user user = { 0 };
	int ends[2];

	/* In the background a pager would stop at its first look at the keyboard. */
	if (!*command || !strcmp(command, "cat") || !strcmp(getenv("TERM") ?: "dumb", "dumb") ||
	    tcgetpgrp(terminal) != getpgrp() || pipe2(ends, O_CLOEXEC) < 0)
		return pager;

	bool is_sudo = user_behind_sudo(&user);
	pid_t pid = fork();

	if (!pid)
		run_pager(command, is_sudo ? &user : NULL, ends[0], terminal);
	close(ends[0]);
	if (pid > 0)
		return (struct pager){ pid, ends[1] };
	close(ends[1]);
	return pager;
}

void pager_finish(struct pager *pager)
{
	if (!pager->pid)
		return;

	/* Ctrl-C is the pager's to answer, and must not give the shell a terminal that it still
	 * uses. */
	sighandler_t earlier = signal(SIGINT, SIG_IGN);

	close(pager->fd);
	TEMP_FAILURE_RETRY(waitpid(pager->pid, NULL, 0));
	signal(SIGINT, earlier);
}
