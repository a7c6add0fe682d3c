#include "cli/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/alloc.h"
#include "target/command.h"

int signals_init(struct signals *signals, struct error *err)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* A script's background jobs start with SIGINT ignored, yet scripts stop us with it. */
	signals->interrupt_was_ignored = signal(SIGINT, SIG_DFL) == SIG_IGN;
	signal(SIGTERM, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? error_from_errno(err, "cannot receive signals") : 0;
}

void signals_deinit(struct signals *signals)
{
	cleanup_fd(&signals->fd);
}

void signals_pass_on(const struct signals *signals, struct targets *targets)
{
	const struct command *command = targets_command(targets);
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		bool from_terminal = info.ssi_code == SI_KERNEL;

		if (info.ssi_signo == SIGTERM || signals->interrupt_was_ignored)
			targets_signal(targets, SIGTERM);
		/* To many programs a second Ctrl-C means "skip the clean-up". */
		else if (command && !(from_terminal && command_in_our_group(command)))
			targets_signal(targets, SIGINT);
	}
}

int signals_wait_for_command(const struct signals *signals, struct targets *targets)
{
	struct pollfd sources[] = {
		{ .fd = signals->fd, .events = POLLIN },
		{ .fd = targets_exit_fd(targets), .events = POLLIN },
	};

	while (targets_command(targets) && !targets_exited(targets)) {
		poll(sources, ARRAY_SIZE(sources), -1);
		signals_pass_on(signals, targets);
	}
	return targets_wait(targets);
}
