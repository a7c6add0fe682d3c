#include "target/targets.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "event/machine.h"
#include "target/by_name.h"
#include "target/command.h"
#include "target/cpu_time.h"
#include "target/exit_watch.h"
#include "target/targets_lookup.h"
#include "target/targets_proc.h"

/* How often to try for a moment without new threads: before the filter is fixed, and after. */
#define TRIES_BEFORE_FILTERING 3
#define TRIES_AT_START 30
#define IDLE_SAMPLES 50

struct targets {
	const struct target_options *options;
	struct command *command;
	struct exit_watch *exits;
	struct cpu_time *cpu_time;
	pid_list pids; /* with --tree's, as they were at first */
	char *cgroup_name;
	uid_t uid;
	int cgroup_fd;
	size_t cpu_count;
	rlim_t descriptor_limit;
	struct counters *thread_counters; /* borrowed; set if running threads have their own */
};

enum coverage {
	COVERAGE_FAILED = -1,
	COVERAGE_COMPLETE,
	COVERAGE_DOUBTFUL, /* threads kept appearing */
	COVERAGE_TOO_MANY, /* for the descriptors that we can spare */
};

static bool names_tasks(const struct target_options *options)
{
	return options->pids.size || options->tids.size;
}

bool target_options_sample_command(const struct target_options *options)
{
	return options->command && !options->all && !names_tasks(options) && !options->cpus.size &&
	       !options->cgroup && !options->user && !target_options_go_by_name(options);
}

bool targets_already_running(const struct targets *targets)
{
	return !target_options_sample_command(targets->options);
}

const struct target_options *targets_options(const struct targets *targets)
{
	return targets->options;
}

static rlim_t raise_descriptor_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) < 0)
		return limit.rlim_cur;
	return limit.rlim_max;
}

static int check_cpus(struct targets *targets, struct error *err)
{
	const cpu_list *chosen = &targets->options->cpus;
	auto_vector cpu_list possible = { 0 };
	auto_vector cpu_list online = { 0 };
	bool any_online = !chosen->size;

	if (machine_possible_cpus(&possible, err) < 0 || machine_online_cpus(&online, err) < 0)
		return -1;
	for (size_t i = 0; i < chosen->size; i++) {
		int cpu = chosen->items[i];

		if (!cpu_list_has(&possible, cpu))
			return error_set(err, EINVAL, "no such CPU: %d; this machine's last is %d",
					 cpu, possible.items[possible.size - 1]);
		any_online |= cpu_list_has(&online, cpu);
	}
	if (!any_online)
		return error_set(err, ENODEV,
				 "every CPU given to -C is offline: "
				 "choose from /sys/devices/system/cpu/online");
	targets->cpu_count = chosen->size ?: online.size;
	return 0;
}

static int watch_tasks(const struct target_options *options, struct exit_watch **ret,
		       struct error *err)
{
	auto_free(exit_watch) struct exit_watch *watch = NULL;

	if (exit_watch_new(&watch, err) < 0)
		return -1;
	for (size_t i = 0; i < options->pids.size; i++) {
		if (exit_watch_add_process(watch, options->pids.items[i], err) < 0)
			return -1;
	}
	for (size_t i = 0; i < options->tids.size; i++) {
		if (exit_watch_add_thread(watch, options->tids.items[i], err) < 0)
			return -1;
	}
	*ret = take(watch);
	return 0;
}

static int watch_command_instead(struct targets *targets, struct error *err)
{
	exit_watch_free(take(targets->exits));
	if (exit_watch_new(&targets->exits, err) < 0)
		return -1;
	return exit_watch_add_process(targets->exits, command_pid(targets->command), err);
}

static void list_processes(const struct target_options *options, pid_list *pids)
{
	vector_for_each(pid, &options->pids)
		vector_push(pids, *pid);
	for (size_t i = 0; options->tree && i < pids->size; i++)
		lookup_children(pids->items[i], pids);
}

static int find_by_name(struct targets *targets, struct error *err)
{
	const struct target_options *options = targets->options;

	if (options->unit)
		targets->cgroup_name = cgroup_name_of_unit(options->unit);
	else if (options->container)
		targets->cgroup_name = cgroup_name_of_container(options->container, err);
	return options->container && !targets->cgroup_name ? -1 : 0;
}

static int check_options(const struct target_options *options, struct error *err)
{
	if (options->tree && !options->pids.size)
		return error_usage(err,
				   "--tree adds the descendants of processes: give them with -p");
	if (options->unit && options->container)
		return error_usage(err, "give either --unit or --container");
	if (options->run_as && !options->command)
		return error_usage(
			err,
			"--run-as is for a command: give one after --, or use -u to sample a user's tasks");
	return 0;
}

int targets_open(const struct target_options *options, struct targets **ret, struct error *err)
{
	auto_free(targets) struct targets *targets = xmalloc(sizeof(*targets));
	auto_user struct user user = { 0 };

	*targets = (struct targets){ .options = options, .cgroup_fd = -1 };
	if (check_options(options, err) < 0 ||
	    (options->run_as && user_find(options->run_as, &user, err) < 0))
		return -1;
	if (options->run_as && geteuid() && user.uid != geteuid())
		return error_set(err, EPERM, "--run-as takes root: use sudo, or leave it out");
	/* First, so that it inherits nothing of what follows. */
	if (options->command &&
	    command_fork(options->command, options->command_stdout_to_stderr, options->preload,
			 options->run_as ? &user : NULL, &targets->command, err) < 0)
		return -1;
	targets->descriptor_limit = raise_descriptor_limit();

	if (proc_make_ours(err) < 0 || check_cpus(targets, err) < 0 ||
	    watch_tasks(options, &targets->exits, err) < 0)
		return -1;
	if (targets->command && watch_command_instead(targets, err) < 0)
		return -1;
	list_processes(options, &targets->pids);
	if (find_by_name(targets, err) < 0)
		return -1;
	if (options->user && lookup_user(options->user, &targets->uid, err) < 0)
		return -1;
	if (options->cgroup) {
		targets->cgroup_fd = lookup_cgroup(options->cgroup, err);
		if (targets->cgroup_fd < 0)
			return -1;
	}
	targets->cpu_time =
		cpu_time_new(options, targets_already_running(targets) ? NULL : targets->command,
			     targets->cgroup_fd);
	*ret = take(targets);
	return 0;
}

void targets_free(struct targets *targets)
{
	if (!targets)
		return;
	cpu_time_free(targets->cpu_time);
	command_free(targets->command);
	exit_watch_free(targets->exits);
	cleanup_fd(&targets->cgroup_fd);
	vector_deinit(&targets->pids);
	free(targets->cgroup_name);
	free(targets);
}

static struct counter_scope scope_of(const struct targets *targets, const pid_t *threads,
				     size_t thread_count)
{
	return (struct counter_scope){
		.threads = threads,
		.thread_count = thread_count,
		.cpus = targets->options->cpus.items,
		.cpu_count = targets->options->cpus.size,
		.cgroup_fd = -1,
	};
}

/* Both are sorted. */
static bool has_newcomer(const pid_list *before, const pid_list *after)
{
	for (size_t i = 0, j = 0; j < after->size; j++) {
		while (i < before->size && before->items[i] < after->items[j])
			i++;
		if (i == before->size || before->items[i] != after->items[j])
			return true;
	}
	return false;
}

static int list_threads(const struct targets *targets, pid_list *threads, struct error *err)
{
	const struct target_options *options = targets->options;
	auto_vector pid_list users = { 0 };
	auto_vector pid_list pids = { 0 };

	list_processes(options, &pids);
	if (names_tasks(options))
		return lookup_threads(&pids, &options->tids, threads, err);
	if (lookup_processes_of_user(targets->uid, &users, err) < 0)
		return -1;
	if (!users.size)
		return error_set(err, ESRCH, "user '%s' has no process: start one first",
				 options->user);
	return lookup_threads(&users, &options->tids, threads, err);
}

/*
 * Gives each thread counters of its own. One that appears meanwhile may or may not have inherited
 * its parent's, and nothing tells which: the only way to count it exactly once is to start over.
 */
static enum coverage cover_threads(const struct targets *targets, struct counters *counters,
				   size_t most_threads, int tries, struct error *err)
{
	auto_vector pid_list before = { 0 };
	auto_vector pid_list after = { 0 };

	while (tries--) {
		if (list_threads(targets, &before, err) < 0)
			return COVERAGE_FAILED;
		if (before.size > most_threads)
			return COVERAGE_TOO_MANY;
		if (!before.size)
			return error_set(err, ESRCH, "the targets have exited; give ones that run");

		struct counter_scope scope = scope_of(targets, before.items, before.size);
		int opened = counters_reopen(counters, &scope, err);

		if (opened < 0 && err->code != ESRCH)
			return err->code == EMFILE ? COVERAGE_TOO_MANY : COVERAGE_FAILED;
		if (list_threads(targets, &after, err) < 0)
			return COVERAGE_FAILED;
		if (!has_newcomer(&before, &after))
			return opened < 0 ? COVERAGE_FAILED : COVERAGE_COMPLETE;
	}
	return COVERAGE_DOUBTFUL;
}

/* Half of the descriptors are left for the binaries that samples will name. */
static size_t affordable_threads(const struct targets *targets, const event_list *events)
{
	return targets->descriptor_limit / 2 / event_list_descriptors(events) /
	       (targets->options->cpus.size ?: 1);
}

static int count_command(const struct targets *targets, struct counters *counters,
			 struct error *err)
{
	pid_t pid = command_pid(targets->command);
	struct counter_scope scope = scope_of(targets, &pid, 1);

	scope.start_on_exec = true;
	return counters_reopen(counters, &scope, err);
}

static int count_cpus(const struct targets *targets, struct counters *counters, struct error *err)
{
	struct counter_scope scope = scope_of(targets, NULL, 0);

	if (targets->cgroup_fd >= 0 && counters_support_cgroup(targets->cgroup_fd))
		scope.cgroup_fd = targets->cgroup_fd;
	return counters_reopen(counters, &scope, err);
}

static int count_tasks(struct targets *targets, struct counters *counters, size_t most_threads,
		       struct target_filter *filter, struct error *err)
{
	switch (cover_threads(targets, counters, most_threads, TRIES_BEFORE_FILTERING, err)) {
	case COVERAGE_FAILED:
		return -1;
	case COVERAGE_COMPLETE:
		targets->thread_counters = counters;
		return 0;
	default:
		filter->counters_see_all_tasks = true;
		return count_cpus(targets, counters, err);
	}
}

/* A flush of off-CPU intervals sees only the tasks of our own pid namespace. */
static void note_unseen_blocks(const struct targets *targets, const event_list *events)
{
	if (!targets_already_running(targets) || names_tasks(targets->options))
		return;
	vector_for_each(event, events) {
		if ((event->hook == HOOK_SWITCH || event->adds_blocked) &&
		    in_nested_pid_namespace())
			note("blocked time is counted only for the tasks in our pid namespace: "
			     "run in the host's for the others");
	}
}

int targets_open_counters(struct targets *targets, event_list *events, bool strict,
			  struct counters **ret, struct target_filter *filter, struct error *err)
{
	auto_free(counters) struct counters *counters = counters_new(events, strict);
	int rc;

	*filter = (struct target_filter){
		.pids = targets->pids.items,
		.pid_count = targets->pids.size,
		.comm = targets->options->comm,
		.cgroup_name = targets->cgroup_name,
		.tids = targets->options->tids.items,
		.tid_count = targets->options->tids.size,
		.command = targets_already_running(targets) ? 0 : command_pid(targets->command),
		.cpus = &targets->options->cpus,
		.by_uid = targets->options->user,
		.uid = targets->uid,
		.cgroup_fd = targets->cgroup_fd,
	};
	if (!targets_already_running(targets))
		rc = count_command(targets, counters, err);
	else if (names_tasks(targets->options))
		rc = count_tasks(targets, counters, affordable_threads(targets, events), filter,
				 err);
	else
		rc = count_cpus(targets, counters, err);
	if (rc < 0)
		return -1;
	note_unseen_blocks(targets, events);
	*ret = take(counters);
	return 0;
}

static int count_threads_exactly(const struct targets *targets, struct counters *counters,
				 struct error *err)
{
	const struct target_options *options = targets->options;

	if (options->cgroup || (options->user && names_tasks(options)))
		return error_usage(err, "counting cannot combine -G, -u and -p or -t: give one of "
					"them, or sample with --counts");
	switch (cover_threads(targets, counters, SIZE_MAX, TRIES_AT_START, err)) {
	case COVERAGE_DOUBTFUL:
		note("threads kept starting while counting began, and some may be missing: "
		     "run again, or use -G");
		return 0;
	case COVERAGE_COMPLETE:
		return 0;
	default:
		return -1;
	}
}

int targets_open_exact_counters(struct targets *targets, event_list *events, struct counters **ret,
				struct error *err)
{
	auto_free(counters) struct counters *counters = counters_new(events, false);
	int rc;

	if (!targets_already_running(targets))
		rc = count_command(targets, counters, err);
	else if (names_tasks(targets->options) || targets->options->user)
		rc = count_threads_exactly(targets, counters, err);
	else if (targets->cgroup_fd < 0 || counters_support_cgroup(targets->cgroup_fd))
		rc = count_cpus(targets, counters, err);
	else
		rc = error_set(err, EOPNOTSUPP,
			       "cannot count in a cgroup: run as root, with the perf_event "
			       "controller on cgroup v2 and not on v1; or use -p");
	if (rc < 0)
		return -1;
	*ret = take(counters);
	return 0;
}

size_t targets_cpu_count(const struct targets *targets)
{
	return targets->cpu_count;
}

/* A task gets its counter's program only as it inherits the counter. */
int targets_renew_counters(struct targets *targets, struct error *err)
{
	if (!targets->thread_counters)
		return 0;
	switch (cover_threads(targets, take(targets->thread_counters), SIZE_MAX, TRIES_AT_START,
			      err)) {
	case COVERAGE_COMPLETE:
		return 0;
	case COVERAGE_DOUBTFUL:
		note("threads kept starting while sampling began, and some may be missing: "
		     "run again, or use -G");
		return 0;
	default:
		/* Targets that have exited since we found them end in a report, as they would
		 * later. */
		return err->code == ESRCH ? 0 : -1;
	}
}

int targets_start(struct targets *targets, struct error *err)
{
	return targets->command ? command_start(targets->command, err) : 0;
}

struct profile_cpu_time targets_cpu_time(struct targets *targets)
{
	return cpu_time_read(targets->cpu_time);
}

void targets_advise_on_children(const struct targets *targets, const struct profile *profile)
{
	auto_vector pid_list children = { 0 };

	if (targets->options->tree || !profile->event_count ||
	    profile->events->reported >= IDLE_SAMPLES ||
	    profile->events->info.desc.kind == EVENT_OFF_CPU_TIME)
		return;
	vector_for_each(pid, &targets->pids)
		lookup_children(*pid, &children);
	if (children.size)
		note("the processes of -p were %s, and children that they already had are left out: add --tree",
		     profile->events->reported ? "nearly idle" : "idle");
}

const pid_list *targets_processes(const struct targets *targets)
{
	return &targets->pids;
}

struct command *targets_command(const struct targets *targets)
{
	return targets->command;
}

int targets_exit_fd(const struct targets *targets)
{
	return exit_watch_fd(targets->exits);
}

bool targets_exited(struct targets *targets)
{
	return exit_watch_done(targets->exits);
}

void targets_signal(struct targets *targets, int signal)
{
	if (targets->command)
		command_signal(targets->command, signal);
}

int targets_wait(struct targets *targets)
{
	return targets->command ? command_wait(targets->command) : 0;
}
