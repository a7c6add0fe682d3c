#include "target/cpu_time.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/task_stat.h"
#include "base/text.h"
#include "target/command.h"
#include "target/targets_lookup.h"

#define UNKNOWN ((struct profile_cpu_time){ 0 })
#define NS_PER_US 1000

struct cpu_time {
	const struct target_options *options;
	struct command *command;
	int cgroup_fd;

	bool read_before;
	uint64_t first_read_ns; /* CLOCK_BOOTTIME; a target that is younger has only its id */
	/* Children that the processes had before we came. They are no targets. */
	struct intern strangers;
	struct profile_cpu_time highest, total;
};

struct cpu_time *cpu_time_new(const struct target_options *options, struct command *command,
			      int cgroup_fd)
{
	struct cpu_time *time = xmalloc(sizeof(*time));

	*time = (struct cpu_time){ .options = options, .command = command, .cgroup_fd = cgroup_fd };
	return time;
}

void cpu_time_free(struct cpu_time *time)
{
	if (time)
		intern_deinit(&time->strangers);
	free(time);
}

static struct profile_cpu_time time_of_cpus(const cpu_list *chosen)
{
	auto_fclose FILE *file = fopen("/proc/stat", "re");
	struct profile_cpu_time sum = UNKNOWN;
	uint64_t user, nice, system, irq, softirq, cpu;
	char line[512], name[16];

	while (file && fgets(line, sizeof(line), file) &&
	       sscanf(line, "%15s %" SCNu64 " %" SCNu64 " %" SCNu64 " %*s %*s %" SCNu64 " %" SCNu64,
		      name, &user, &nice, &system, &irq, &softirq) == 6 &&
	       starts_with(name, "cpu")) {
		bool is_one = parse_unsigned(name + strlen("cpu"), &cpu);

		if (chosen->size ? !is_one || !cpu_list_has(chosen, cpu) : is_one)
			continue;
		sum.known = true;
		sum.user_ns += ticks_to_ns(user + nice);
		sum.system_ns += ticks_to_ns(system + irq + softirq);
	}
	return sum;
}

static struct profile_cpu_time time_of_cgroup(int cgroup_fd)
{
	auto_close int fd = openat(cgroup_fd, "cpu.stat", O_RDONLY | O_CLOEXEC);
	char text[256] = "";
	uint64_t user, system;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 ||
	    sscanf(text, "usage_usec %*s user_usec %" SCNu64 " system_usec %" SCNu64, &user,
		   &system) != 2)
		return UNKNOWN;
	return (struct profile_cpu_time){ true, user * NS_PER_US, system * NS_PER_US };
}

/* One look at a set of processes and their descendants. */
struct walk {
	struct cpu_time *time;
	struct intern counted, strangers;
	struct profile_cpu_time sum;
};

static void add_children(struct walk *walk, pid_t pid, pid_list *pending)
{
	const struct cpu_time *time = walk->time;
	auto_vector pid_list children = { 0 };
	uint32_t id;

	walk->sum.known &= lookup_children(pid, &children);
	vector_for_each(child, &children) {
		if (time->read_before ? intern_find(&time->strangers, child, sizeof(*child), &id)
				      : !time->command)
			intern_add(&walk->strangers, child, sizeof(*child));
		else
			vector_push(pending, *child);
	}
}

/* Parents come first, so that a child which is reaped meanwhile is counted late but not twice. */
static void add_tree(struct walk *walk, pid_t root)
{
	auto_vector pid_list pending = { 0 };
	struct task_stat stat;

	vector_push(&pending, root);
	while (pending.size) {
		pid_t pid = pending.items[--pending.size];
		uint32_t counted = walk->counted.count;

		if (intern_add(&walk->counted, &pid, sizeof(pid)) < counted)
			continue;
		if (!task_stat_of_process(pid, &stat)) {
			walk->sum.known &= pid != root;
			continue;
		}
		if (pid == root && stat.start_ns > walk->time->first_read_ns)
			walk->sum.known = false;
		walk->sum.user_ns += stat.user_ns + stat.reaped_user_ns;
		walk->sum.system_ns += stat.system_ns + stat.reaped_system_ns;
		add_children(walk, pid, &pending);
	}
}

static void add_thread(struct walk *walk, pid_t tid)
{
	pid_t process = lookup_process_of(tid);
	uint32_t counted = walk->counted.count, id;
	struct task_stat stat;

	/* Negative, since a main thread has its process's id. */
	if (intern_find(&walk->counted, &process, sizeof(process), &id) ||
	    intern_add(&walk->counted, &(pid_t){ -tid }, sizeof(tid)) < counted)
		return;
	if (!task_stat_of_thread(tid, &stat) || stat.start_ns > walk->time->first_read_ns) {
		walk->sum.known = false;
		return;
	}
	walk->sum.user_ns += stat.user_ns;
	walk->sum.system_ns += stat.system_ns;
}

static struct profile_cpu_time time_of_tasks(struct cpu_time *time)
{
	struct walk walk = { .time = time, .sum.known = true };

	if (time->command)
		add_tree(&walk, command_pid(time->command));
	vector_for_each(pid, &time->options->pids)
		add_tree(&walk, *pid);
	vector_for_each(tid, &time->options->tids)
		add_thread(&walk, *tid);

	/* A stranger that was reaped has added its whole life to its parent's account. */
	if (walk.strangers.count < time->strangers.count)
		time->highest.known = false;
	intern_deinit(&time->strangers);
	time->strangers = walk.strangers;
	intern_deinit(&walk.counted);
	return walk.sum;
}

static struct profile_cpu_time read_accounts(struct cpu_time *time)
{
	const struct target_options *options = time->options;
	bool by_task = time->command || options->pids.size || options->tids.size;
	struct profile_cpu_time final = { .known = true };

	/* The kernel keeps no account of a user, nor of what two kinds of target have in common. */
	if (options->user || options->tree || target_options_go_by_name(options) ||
	    by_task + !!options->cgroup + !!options->cpus.size > 1)
		return UNKNOWN;
	if (time->command && command_final_time(time->command, &final.user_ns, &final.system_ns))
		return final;
	if (by_task)
		return time_of_tasks(time);
	return options->cgroup ? time_of_cgroup(time->cgroup_fd) : time_of_cpus(&options->cpus);
}

/* An account can shrink, when an orphan leaves a tree or a CPU goes offline. */
static uint64_t growth(uint64_t *highest, uint64_t now)
{
	uint64_t before = *highest;

	*highest = MAX(before, now);
	return *highest - before;
}

struct profile_cpu_time cpu_time_read(struct cpu_time *time)
{
	if (!time->read_before)
		time->first_read_ns = clock_ns(CLOCK_BOOTTIME);

	struct profile_cpu_time now = read_accounts(time);

	if (now.known && time->highest.known) {
		time->total.known = true;
		time->total.user_ns += growth(&time->highest.user_ns, now.user_ns);
		time->total.system_ns += growth(&time->highest.system_ns, now.system_ns);
	} else {
		time->total.known = now.known && !time->read_before;
		time->highest = now;
	}
	time->read_before = true;
	return time->total;
}
