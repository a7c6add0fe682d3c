#include "runtime/perf_map/jit_namesakes.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define REMEMBERED_PROCESSES 1024
#define MAX_DESCRIPTORS_SEARCHED 1024

struct file_id {
	dev_t device;
	ino_t inode;
};

struct bearer {
	pid_t pid, own_pid;
	uint64_t start_ns, since_ns;
	struct file_id tmp, dump;
	bool is_jit;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct bearer bearers[REMEMBERED_PROCESSES];
static size_t added;

/* Zeroed if there is no such file. An empty path means `directory` itself. */
static struct file_id id_of(int directory, const char *path)
{
	struct stat status;

	return fstatat(directory, path, &status, AT_EMPTY_PATH) < 0
		       ? (struct file_id){ 0 }
		       : (struct file_id){ status.st_dev, status.st_ino };
}

static bool is_same(struct file_id a, struct file_id b)
{
	return a.inode && a.inode == b.inode && a.device == b.device;
}

static bool is_contained(const struct jit_process *process)
{
	return process->inspected && process->own_pid != process->pid;
}

static struct bearer bearer_of(const struct jit_process *process)
{
	return (struct bearer){ .pid = process->pid,
				.own_pid = process->own_pid,
				.start_ns = process->stat.start_ns,
				.since_ns = process->since_ns,
				.tmp = id_of(process->tmp_fd, ""),
				.dump = id_of(process->dump_handle, "") };
}

void jit_namesakes_add(const struct jit_process *process, bool is_jit)
{
	if (!is_contained(process))
		return;

	struct bearer bearer = bearer_of(process), *slot = NULL;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < added && i < REMEMBERED_PROCESSES; i++) {
		if (bearers[i].pid == bearer.pid && bearers[i].start_ns == bearer.start_ns)
			slot = &bearers[i];
	}
	bearer.is_jit = is_jit || (slot && slot->is_jit);
	if (slot && !bearer.dump.inode)
		bearer.dump = slot->dump;
	*(slot ?: &bearers[added++ % REMEMBERED_PROCESSES]) = bearer;
	pthread_mutex_unlock(&lock);
}

static bool holds_open(pid_t pid, struct file_id file)
{
	auto_mem char *path = xasprintf("/proc/%d/fd", pid);
	DIR *directory = opendir(path);
	bool holds = false;
	const struct dirent *entry;

	if (!directory)
		return false;
	for (int i = 0; i < MAX_DESCRIPTORS_SEARCHED && !holds && (entry = readdir(directory)); i++)
		holds = is_same(id_of(dirfd(directory), entry->d_name), file);
	closedir(directory);
	return holds;
}

static void consider(const struct jit_process *process, pid_t pid, struct file_id map)
{
	struct jit_process other;
	struct task_stat stat;

	if (pid == process->pid || !task_stat_of_process(pid, &stat))
		return;
	jit_process_init(&other, pid, &stat);
	jit_process_identify(&other);
	/* A handle of one directory has one number. */
	if (other.own_pid == process->own_pid && other.tmp_fd == process->tmp_fd)
		jit_namesakes_add(&other, holds_open(pid, map));
	jit_process_deinit(&other);
}

void jit_namesakes_search(const struct jit_process *process)
{
	DIR *all = is_contained(process) ? opendir("/proc") : NULL;

	if (!all)
		return;

	auto_mem char *name = xasprintf("perf-%d.map", process->own_pid);
	struct file_id map = id_of(process->tmp_fd, name),
		       ours = id_of(AT_FDCWD, "/proc/self/ns/pid");

	for (const struct dirent *entry; (entry = readdir(all));) {
		auto_mem char *link = xasprintf("%s/ns/pid", entry->d_name);
		pid_t pid = atoi(entry->d_name);

		if (pid > 0 && !is_same(id_of(dirfd(all), link), ours))
			consider(process, pid, map);
	}
	closedir(all);
}

typedef VECTOR(struct bearer) bearer_list;

static bearer_list namesakes_of(const struct jit_process *process, bool by_tmp, bool by_dump)
{
	bearer_list found = { 0 };

	if (!is_contained(process))
		return found;

	struct bearer ours = bearer_of(process);

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < added && i < REMEMBERED_PROCESSES; i++) {
		if (bearers[i].own_pid == ours.own_pid && bearers[i].pid != ours.pid &&
		    ((by_tmp && is_same(bearers[i].tmp, ours.tmp)) ||
		     (by_dump && is_same(bearers[i].dump, ours.dump))))
			vector_push(&found, bearers[i]);
	}
	pthread_mutex_unlock(&lock);
	return found;
}

bool jit_has_rival(const struct jit_process *process, const struct jit_file *file)
{
	auto_vector bearer_list namesakes = namesakes_of(process, !file->is_dump, file->is_dump);
	struct task_stat now;

	vector_for_each(other, &namesakes) {
		if ((other->is_jit || file->is_dump) && task_stat_of_process(other->pid, &now) &&
		    now.start_ns == other->start_ns && now.stack_start)
			return true;
	}
	return false;
}

bool jit_has_successor(const struct jit_process *process, const struct jit_file *file,
		       const struct stat *status)
{
	auto_vector bearer_list namesakes = namesakes_of(process, true, file->is_dump);

	vector_for_each(other, &namesakes) {
		if (other->start_ns > process->stat.start_ns &&
		    (other->is_jit ||
		     other->since_ns + 2 * ticks_to_ns(1) >= process->running_ns) &&
		    (int64_t)other->since_ns <= jit_file_written_by(status))
			return true;
	}
	return false;
}
