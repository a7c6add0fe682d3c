#include "runtime/perf_map/jit_process.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "elf/held_file.h"
#include "runtime/perf_map/jit_advice.h"
#include "runtime/perf_map/jit_namesakes.h"
#include "runtime/perf_map/jit_tmp.h"

#define MAX_GENERATIONS 4
#define PARENT_MAPPINGS 16384

void jit_process_init(struct jit_process *process, pid_t pid, const struct task_stat *stat)
{
	uint64_t now_ns = monotonic_ns(), age_ns = clock_ns(CLOCK_BOOTTIME) - stat->start_ns;

	*process = (struct jit_process){ .pid = pid,
					 .stat = *stat,
					 .since_ns = now_ns > age_ns ? now_ns - age_ns : 0,
					 .tmp_fd = -1,
					 .dump_handle = -1 };
	jit_file_init(&process->map, false);
	jit_file_init(&process->dump, true);
}

void jit_process_deinit(struct jit_process *process)
{
	auto_close int dump_handle = take_fd(process->dump_handle);

	jit_file_deinit(&process->map);
	jit_file_deinit(&process->dump);
	jit_tmp_release(take_fd(process->tmp_fd));
	if (process->parent)
		jit_process_deinit(process->parent);
	free(take(process->parent));
	process->inspected = process->has_sought_parent = false;
}

static char *proc_path(const struct jit_process *process, const char *name)
{
	return xasprintf("/proc/%d/%s", process->pid, name);
}

static int open_root(const struct jit_process *process)
{
	auto_mem char *path = proc_path(process, "root");

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool read_status(struct jit_process *process)
{
	auto_mem char *path = proc_path(process, "status");
	auto_fclose FILE *file = fopen(path, "re");
	auto_mem char *line = NULL;
	bool has_user = false;
	size_t capacity = 0;

	process->own_pid = process->own_pid ?: process->pid;
	while (file && getline(&line, &capacity, file) > 0) {
		const char *last = strrchr(line, '\t');

		if (last && starts_with(line, "Uid:")) {
			process->real_uid = strtoul(line + strlen("Uid:"), NULL, 10);
			process->file_uid = strtoul(last, NULL, 10);
			has_user = true;
		} else if (last && starts_with(line, "NSpid:")) {
			process->own_pid = atoi(last);
		}
	}
	return has_user;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_its_users(const struct jit_process *process, const struct stat *status)
{
	return status->st_uid == process->real_uid || status->st_uid == process->file_uid;
}

/* Takes over `fd`. */
static void offer(const struct jit_process *process, struct jit_file *file, int fd)
{
	auto_close int offered = fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		file->problem = JIT_IRREGULAR;
	else if (file->fd >= 0 && same_file(&status, &file->seen))
		return;
	else if (!is_its_users(process, &status))
		file->problem = JIT_FOREIGN;
	else if (jit_file_written_by(&status) < (int64_t)process->since_ns)
		file->problem = JIT_STALE;
	else
		jit_file_adopt(file, take_fd(offered));
}

static bool shares_our_clock(const struct jit_process *process)
{
	auto_mem char *path = proc_path(process, "ns/time");
	struct stat ours, its;

	return stat("/proc/self/ns/time", &ours) < 0 ||
	       (!stat(path, &its) && same_file(&ours, &its));
}

/* A forked child has its parent's mapping, which the pid in the name gives away. */
static bool is_its_dump(const struct jit_process *process, const char *name)
{
	char prefix[32];
	int length = snprintf(prefix, sizeof(prefix), "jit-%d", process->own_pid);

	return !strncmp(name, prefix, length) && !isdigit((unsigned char)name[length]) &&
	       strstr(name, ".dump");
}

static int open_handle_in_root(int root_fd, const char *path, int flags)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

/* It is not opened yet: it may stay empty until the process exits. */
static void hold_dump(struct jit_process *process, int root_fd, const char *line)
{
	char *rest;
	unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
	auto_mem char *link = xasprintf("/proc/%d/map_files/%lx-%lx", process->pid, start, end);

	process->dump_handle = open(link, O_PATH | O_CLOEXEC);
	/* Following that link takes a capability that sampling does not. */
	if (process->dump_handle < 0)
		process->dump_handle = open_handle_in_root(root_fd, strchr(line, '/'), 0);
	process->dump.shares_our_clock = shares_our_clock(process);
}

/* A JIT announces its jitdump by mapping it. */
static void read_mappings(struct jit_process *process, int root_fd, size_t limit)
{
	auto_mem char *path = proc_path(process, "maps");
	auto_fclose FILE *file = fopen(path, "re");
	auto_mem char *line = NULL;
	size_t capacity = 0;

	while (file && limit-- && getline(&line, &capacity, file) > 0) {
		line[strcspn(line, "\n")] = '\0';

		const char *slash = strrchr(line, '/');

		if (!slash)
			continue;
		process->runtime = process->runtime ?: jit_runtime_of_file(slash + 1);
		if (process->dump_handle < 0 && is_its_dump(process, slash + 1))
			hold_dump(process, root_fd, line);
	}
}

bool jit_process_identify(struct jit_process *process)
{
	auto_close int root_fd = open_root(process);

	if (root_fd < 0 || !read_status(process))
		return false;
	process->inspected = true;
	jit_tmp_release(take_leaving(
		process->tmp_fd, jit_tmp_share(open_handle_in_root(root_fd, "tmp", O_DIRECTORY))));
	return true;
}

/* A fork has its parent's code, which the parent's files list. */
static void find_parent(struct jit_process *process, int generations)
{
	struct task_stat stat;

	if (take_leaving(process->has_sought_parent, true) || !process->stat.is_fork ||
	    !generations || !task_stat_of_process(process->stat.parent, &stat) ||
	    !stat.stack_start || stat.stack_start != process->stat.stack_start ||
	    stat.start_ns > process->stat.start_ns)
		return;
	process->parent = xmalloc(sizeof(*process->parent));
	jit_process_init(process->parent, process->stat.parent, &stat);
	find_parent(process->parent, generations - 1);
	jit_process_inspect(process->parent, PARENT_MAPPINGS);
}

void jit_process_inspect(struct jit_process *process, size_t mappings)
{
	if (!jit_process_identify(process))
		return;
	if (mappings) {
		auto_close int root_fd = open_root(process);

		if (root_fd >= 0)
			read_mappings(process, root_fd, mappings);
	}
	jit_namesakes_add(process, false);
}

static bool is_empty_file(const struct stat *status)
{
	return S_ISREG(status->st_mode) && !status->st_size;
}

static void find_dump(struct jit_process *process)
{
	struct stat status;

	if (process->dump.fd >= 0 || jit_file_given_up(&process->dump) ||
	    process->dump_handle < 0 || fstat(process->dump_handle, &status) < 0 ||
	    is_empty_file(&status))
		return;

	auto_mem char *link = xasprintf("/proc/self/fd/%d", process->dump_handle);

	offer(process, &process->dump, open_regular_link(link));
}

static void find_map(struct jit_process *process, bool gone)
{
	struct jit_file *map = &process->map;
	struct stat entry;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->own_pid);
	if (jit_file_given_up(map) ||
	    fstatat(process->tmp_fd, basename(path), &entry, AT_SYMLINK_NOFOLLOW) < 0 ||
	    is_empty_file(&entry) || (map->fd >= 0 && same_file(&entry, &map->seen)))
		return;
	/* Anyone can leave a link in /tmp, to a file that does belong to the user. */
	if (!is_its_users(process, &entry)) {
		map->problem = JIT_FOREIGN;
		return;
	}

	auto_close int root_fd = gone ? -1 : open_root(process);

	/* A setuid process has two users, and one must not link to the other's file. */
	offer(process, map,
	      root_fd >= 0 ? open_regular_file_for(entry.st_uid, root_fd, path)
			   : open_regular_file_for(entry.st_uid, process->tmp_fd, basename(path)));
}

/* Whether the file has something that we have not read. */
static bool has_news(const struct jit_process *process, const struct jit_file *file,
		     struct stat *now)
{
	auto_mem char *name = xasprintf("perf-%d.map", process->own_pid);

	if (jit_file_given_up(file) || (file->is_dump ? fstat(process->dump_handle, now)
						      : fstatat(process->tmp_fd, name, now, 0)) < 0)
		return false;
	return file->fd < 0 ? now->st_size > 0
			    : !same_file(now, &file->seen) || now->st_size != file->seen.st_size ||
				      memcmp(&now->st_mtim, &file->seen.st_mtim,
					     sizeof(now->st_mtim)) != 0;
}

/* Whether what is new in the file may be a namesake's. */
static bool is_in_doubt(const struct jit_process *process, struct jit_file *file, bool gone)
{
	struct stat now;

	if (file->problem == JIT_REUSED)
		return true;
	if (process->own_pid == process->pid)
		return false;

	bool is_new = has_news(process, file, &now);

	if (is_new && (gone || (file->fd < 0 && !file->problem)))
		jit_namesakes_search(process);
	if (is_new && gone && jit_has_successor(process, file, &now)) {
		file->problem = JIT_REUSED;
	} else if ((is_new || (file->fd >= 0 && !gone)) && jit_has_rival(process, file)) {
		jit_file_deinit(file);
		file->problem = JIT_SHARED;
	}
	return file->problem == JIT_REUSED || file->problem == JIT_SHARED;
}

static void read_parents_files(struct jit_process *parent, size_t spare_bytes)
{
	struct task_stat now;
	enum jit_fate fate = jit_process_fate(parent, &now);

	if (fate != JIT_REPLACED)
		jit_process_read(parent, fate == JIT_EXITED, spare_bytes);
}

void jit_process_read(struct jit_process *process, bool gone, size_t spare_bytes)
{
	if (!process->inspected)
		return;
	jit_namesakes_add(process, true);
	if (!gone)
		process->running_ns = monotonic_ns();
	find_parent(process, MAX_GENERATIONS);
	if (process->parent)
		read_parents_files(process->parent, spare_bytes /= 2);
	if (!is_in_doubt(process, &process->map, gone)) {
		find_map(process, gone);
		jit_file_read(&process->map, gone, spare_bytes / 2);
	}
	if (!is_in_doubt(process, &process->dump, gone)) {
		find_dump(process);
		jit_file_read(&process->dump, gone, spare_bytes / 2);
	}
}

/* The map comes first: V8 writes it at once, and its jitdump up to megabytes late. */
struct jit_answer jit_process_find(const struct jit_process *process, uint64_t address,
				   struct time_span span)
{
	struct jit_answer answer = jit_table_find(&process->map.table, address, span);

	if (!answer.verdict)
		answer = jit_table_find(&process->dump.table, address, span);
	if (answer.verdict || !process->parent)
		return answer;
	/* From the fork on, since the child may go on writing to the file that it inherited. */
	span.first_ns = MIN(span.first_ns, process->since_ns);
	return jit_process_find(process->parent, address, span);
}

size_t jit_process_bytes(const struct jit_process *process)
{
	return jit_table_bytes(&process->map.table) + jit_table_bytes(&process->dump.table) +
	       (process->parent ? jit_process_bytes(process->parent) : 0);
}

enum jit_fate jit_process_fate(const struct jit_process *process, struct task_stat *now)
{
	if (!task_stat_of_process(process->pid, now))
		return JIT_EXITED;
	if (now->start_ns != process->stat.start_ns)
		return JIT_REPLACED;
	if (!now->stack_start)
		return JIT_EXITED;
	return now->stack_start == process->stat.stack_start ? JIT_RUNNING : JIT_REPLACED;
}
