#include "target/targets_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pwd.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/text.h"

int lookup_user(const char *user, uid_t *uid, struct error *err)
{
	const struct passwd *entry = getpwnam(user);
	uint64_t number;

	if (entry)
		*uid = entry->pw_uid;
	else if (parse_unsigned(user, &number) && number < (uid_t)-1)
		*uid = number;
	else
		return error_set(err, ENOENT, "no such user: '%s'; give a login name or a uid",
				 user);
	return 0;
}

char *cgroup2_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *directory = NULL;

	if (!mounts)
		return NULL;
	for (const struct mntent *mount; !directory && (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup2"))
			directory = xstrdup(mount->mnt_dir);
	}
	endmntent(mounts);
	return directory;
}

static bool is_on(int fd, long filesystem_magic)
{
	struct statfs filesystem;

	return fd >= 0 && fstatfs(fd, &filesystem) == 0 && filesystem.f_type == filesystem_magic;
}

int lookup_cgroup(const char *path, struct error *err)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	auto_close int as_given = *path == '/' ? open(path, flags) : -1;

	if (is_on(as_given, CGROUP2_SUPER_MAGIC))
		return take_fd(as_given);

	auto_mem char *mount = cgroup2_mount();
	if (!mount)
		return error_set(err, ENOENT,
				 "-G needs cgroup v2, which is not mounted: mount it, or use -p");
	if (is_on(as_given, CGROUP_SUPER_MAGIC))
		return error_set(err, EINVAL, "%s belongs to cgroup v1: give a cgroup under %s",
				 path, mount);

	auto_mem char *full_path = xasprintf("%s/%s", mount, path);
	auto_close int fd = open(full_path, flags);

	if (is_on(fd, CGROUP2_SUPER_MAGIC))
		return take_fd(fd);
	if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
		return error_from_errno(err, "cannot open the cgroup %s", full_path);
	return error_set(err, ENOENT,
			 "no such cgroup: '%s'; give a directory under %s, "
			 "such as the path after 0:: in /proc/PID/cgroup",
			 path, mount);
}

/* A process that has gone has no threads. */
static int add_threads(pid_t pid, pid_list *threads, struct error *err)
{
	auto_mem char *path = xasprintf("/proc/%d/task", pid);
	auto_closedir DIR *directory = opendir(path);
	uint64_t tid;

	if (!directory && errno != ENOENT && errno != ESRCH)
		return error_from_errno(err, "cannot list the threads in %s", path);
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (parse_unsigned(entry->d_name, &tid))
			vector_push(threads, tid);
	}
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return compare_numbers(*(const pid_t *)a, *(const pid_t *)b);
}

int lookup_threads(const pid_list *pids, const pid_list *tids, pid_list *threads, struct error *err)
{
	auto_vector pid_list found = { 0 };

	for (size_t i = 0; i < tids->size; i++)
		vector_push(&found, tids->items[i]);
	for (size_t i = 0; i < pids->size; i++) {
		if (add_threads(pids->items[i], &found, err) < 0)
			return -1;
	}
	vector_sort(&found, compare_ids);

	threads->size = 0;
	vector_for_each(tid, &found) {
		if (tid == found.items || *tid != tid[-1])
			vector_push(threads, *tid);
	}
	return 0;
}

/* The first number of a field of /proc/TID/status, or -1. */
static long status_field(pid_t tid, const char *field)
{
	auto_mem char *path = xasprintf("/proc/%d/status", tid);
	auto_fclose FILE *status = fopen(path, "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status)) {
		if (starts_with(line, field))
			return atol(line + strlen(field));
	}
	return -1;
}

pid_t lookup_process_of(pid_t tid)
{
	long process = status_field(tid, "Tgid:");

	return process < 0 ? 0 : process;
}

bool lookup_has_seccomp(pid_t pid)
{
	return status_field(pid, "Seccomp:") > 0;
}

int lookup_processes_of_user(uid_t uid, pid_list *pids, struct error *err)
{
	auto_closedir DIR *directory = opendir("/proc");
	uint64_t pid;

	if (!directory)
		return error_from_errno(err, "cannot list the processes in /proc");
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (parse_unsigned(entry->d_name, &pid) && status_field(pid, "Uid:") == uid)
			vector_push(pids, pid);
	}
	return 0;
}

bool lookup_children(pid_t pid, pid_list *children)
{
	auto_vector pid_list threads = { 0 };
	struct error err;

	if (access("/proc/thread-self/children", R_OK) < 0 || add_threads(pid, &threads, &err) < 0)
		return false;
	vector_for_each(tid, &threads) {
		auto_mem char *path = xasprintf("/proc/%d/task/%d/children", pid, *tid);
		auto_fclose FILE *file = fopen(path, "re");
		char word[16];

		while (file && fscanf(file, "%15s", word) == 1)
			vector_push(children, atoi(word));
	}
	return true;
}
