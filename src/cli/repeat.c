#include "cli/repeat.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/subcommand.h"
#include "profile/load.h"
#include "profile/runs.h"
#include "profile/save.h"

#define STATUS_SIGNAL_BASE 128

struct run {
	int fd; /* for its profile */
	bool is_first;
};

static int set_repeats(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_unsigned(value, &settings->repeats) || !settings->repeats ||
	    settings->repeats > MAX_RUNS)
		return error_usage(err, "bad count '%.100s': --repeat takes 1 to %d runs", value,
				   MAX_RUNS);
	return 0;
}

const struct option_group repeat_option_group = {
	"Runs",
	(const struct option_spec[]){
		{ "repeat", 0, "N",
		  "run the command N times, so that diff knows the noise between runs",
		  .apply = set_repeats },
		{ 0 },
	},
};

static int sample_and_save(struct session *session, void *context, struct error *err)
{
	const struct run *run = context;

	session->has_told_events = !run->is_first;
	if (session_start_recorder(session, err) < 0)
		return -1;
	recorder_run(session->recorder, session_deadline(session, monotonic_ns()),
		     session->signals.fd);

	auto_free(profile) struct profile *profile = session_finish_recorder(session);
	auto_fclose FILE *out = fdopen(run->fd, "w");

	if (out)
		profile_write_pprof(profile, NULL, out);
	return out && !fflush(out) && !ferror(out)
		       ? 0
		       : error_from_errno(err, "cannot keep a run's profile");
}

static sigset_t awaited_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return set;
}

/* Returns the run's status as a shell would. One that was cut short has failed, whatever it says.
 */
static int wait_for_run(pid_t child)
{
	const sigset_t awaited = awaited_signals();
	int status = 0, stopped_by = 0;
	siginfo_t info;

	while (!waitpid(child, &status, WNOHANG)) {
		if (sigwaitinfo(&awaited, &info) < 0 || info.si_signo == SIGCHLD)
			continue;
		stopped_by = info.si_signo;
		/* The terminal has told the run too. */
		if (info.si_code != SI_KERNEL)
			kill(child, stopped_by);
	}
	if (stopped_by)
		return STATUS_SIGNAL_BASE + stopped_by;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

/* In a process of its own, so that each command starts with our signals and limits as they were. */
static int perform_run(struct settings *settings, struct run *run)
{
	const sigset_t awaited = awaited_signals();
	pid_t parent = getpid();
	sigset_t earlier;
	struct error err;

	sigprocmask(SIG_BLOCK, &awaited, &earlier);

	pid_t child = run->fd < 0 ? -1 : fork();

	if (!child) {
		sigprocmask(SIG_SETMASK, &earlier, NULL);
		/* Its probes and counters must end with us. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(getppid() == parent ? session_run(settings, sample_and_save, run)
					  : EXIT_FAILURE);
	}
	if (child < 0)
		error_fill_errno(&err, "cannot start a run");

	int status = child < 0 ? fail(&err) : wait_for_run(child);

	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return status;
}

static int add_run(struct settings *settings, struct profile_merger *merger, uint32_t *count)
{
	auto_close int fd = memfd_create("run", MFD_CLOEXEC);
	auto_free(profile) struct profile *profile = NULL;
	int status = perform_run(settings, &(struct run){ fd, !*count });
	struct error err;

	if (status) {
		note("run %u failed, so there is no report", *count + 1);
		return status;
	}
	lseek(fd, 0, SEEK_SET);
	if (profile_read(fd, "a run's profile", true, &profile, &err) < 0 ||
	    profile_merger_add_runs(merger, profile, count, &err) < 0)
		return fail(&err);
	return EXIT_SUCCESS;
}

int repeat_run(struct settings *settings, struct outputs *outputs)
{
	auto_free(profile_merger) struct profile_merger *merger =
		profile_merger_new((struct merge_options){ 0 });
	off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct error err;

	signal(SIGCHLD, SIG_DFL);
	for (uint32_t count = 0; count < settings->repeats;) {
		if (input_start >= 0)
			lseek(STDIN_FILENO, input_start, SEEK_SET);

		int status = add_run(settings, merger, &count);

		if (status)
			return status;
	}

	auto_free(profile) struct profile *profile = profile_merger_finish(take(merger));

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (settings->shown_events.size)
		settings->report.event =
			settings->shown_events.items[settings->shown_events.size - 1];
	if (!settings->report.no_pager)
		outputs_use_pager(outputs);
	outputs_note_left_out(outputs, profile, &settings->report);
	return outputs_write(outputs, profile, &settings->report, &err) < 0 ? fail(&err)
									    : EXIT_SUCCESS;
}
