/* Whom to sample: from the command line's targets to counters and a filter for the BPF program. */
#pragma once

#include <sys/types.h>

#include "base/parse.h"
#include "event/counters.h"
#include "profile/profile.h"

typedef VECTOR(pid_t) pid_list;

/* Each kind that is given narrows the others, except that pids and tids add up. */
struct target_options {
	bool all; /* -a: with a command, sample everything while it runs */
	pid_list pids, tids;
	cpu_list cpus;
	const char *cgroup;
	const char *user;
	const char *comm, *unit, *container;
	bool tree;	      /* the pids' descendants too */
	const char *run_as;   /* the command's user, or NULL */
	char *const *command; /* ends in NULL; sampled itself only if there is no other target */
	bool command_stdout_to_stderr;
	const char *preload; /* a library for the command, or NULL */
};

static inline bool target_options_go_by_name(const struct target_options *options)
{
	return options->comm || options->unit || options->container;
}

/* Whether there is a command, and it is the target. */
bool target_options_sample_command(const struct target_options *options);

/*
 * The targets, for the BPF program to select where the counters cannot. A tracepoint's program has
 * no counters to do that: it runs for every task on every CPU.
 */
struct target_filter {
	/* These processes and threads, and what they start from now on. None: any task. */
	const pid_t *pids, *tids;
	size_t pid_count, tid_count;
	pid_t command;		     /* likewise, but only from its exec on; or 0 */
	bool counters_see_all_tasks; /* although there are pids or tids */
	const cpu_list *cpus;	     /* empty: all */
	bool by_uid;
	uid_t uid;
	const char *comm, *cgroup_name; /* or NULL */
	int cgroup_fd;			/* a cgroup v2 directory, or -1 */
};

struct targets;

/*
 * Checks that the targets exist, and forks the command, which waits for targets_start(). It gets
 * the signal mask, dispositions and limits of this moment, so change ours only afterwards. Raises
 * our limit of open files, and sees to it that /proc has our pids. `options` must outlive the
 * targets.
 */
int targets_open(const struct target_options *options, struct targets **ret, struct error *err);
/* A command that was never started is ended; one that was is left alone. */
void targets_free(struct targets *targets);
DEFINE_AUTO_FREE(targets)

/* Opens counters for the targets, and says what is left to filter. `targets` owns the filter's
 * data. */
int targets_open_counters(struct targets *targets, event_list *events, bool strict,
			  struct counters **ret, struct target_filter *filter, struct error *err);

/*
 * Opens counters that see the targets and nothing else, for use without a filter. A user's are
 * those of the processes that it has now. Fails for targets that counters cannot single out.
 */
int targets_open_exact_counters(struct targets *targets, event_list *events, struct counters **ret,
				struct error *err);

const struct target_options *targets_options(const struct targets *targets);

/* Those of -p, and with --tree the descendants that they had at first. */
const pid_list *targets_processes(const struct targets *targets);

/* At most this many CPUs run the targets at once. */
size_t targets_cpu_count(const struct targets *targets);

/* Whether the targets were running before we came, as all but a launched command were. */
bool targets_already_running(const struct targets *targets);

/*
 * Call this once the counters have their programs: threads that began before then have inherited
 * counters without one, which this replaces.
 */
int targets_renew_counters(struct targets *targets, struct error *err);

/* Lets the command run. If it cannot be executed this fails, and targets_wait() gives 126 or 127.
 */
int targets_start(struct targets *targets, struct error *err);

/*
 * What the targets have used since the first call; make that just before targets_start(). It never
 * falls. A reading is unknown if the time since the one before cannot be had, and so is any
 * difference that it takes part in.
 */
struct profile_cpu_time targets_cpu_time(struct targets *targets);

/* Notes it if the targets were idle, and have children that were left out. */
void targets_advise_on_children(const struct targets *targets, const struct profile *profile);

/* The launched command, or NULL. */
struct command *targets_command(const struct targets *targets);

/* A descriptor that becomes readable when targets_exited() may have changed. */
int targets_exit_fd(const struct targets *targets);
/* Whether the command has exited or, without one, all of the pids and tids have. */
bool targets_exited(struct targets *targets);

/* Sends a signal to the command, if there is one and it still runs. */
void targets_signal(struct targets *targets, int signal);
/* Waits for the command, and returns its status as a shell would. 0 if there is none. */
int targets_wait(struct targets *targets);
