#include "event/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/mount.h>
#include <mntent.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static int open_directory(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Not by trying the usual places: a look at the one in debugfs mounts it, for good. */
static int open_mounted(void)
{
	auto_fclose FILE *mounts = fopen("/proc/self/mounts", "re");
	const struct mntent *mount;

	while (mounts && (mount = getmntent(mounts))) {
		if (strcmp(mount->mnt_type, "tracefs") != 0)
			continue;

		auto_close int fd = open_directory(mount->mnt_dir);

		if (fd >= 0 && !faccessat(fd, "events", R_OK, AT_EACCESS))
			return take_fd(fd);
	}
	return -ENOENT;
}

static int open_detached(void)
{
	auto_close int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;

	int fd = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return fd < 0 ? -errno : fd;
}

int tracefs_open(const char *directory)
{
	if (directory)
		return open_directory(directory);

	int fd = open_mounted();

	return fd >= 0 ? fd : open_detached();
}

/* The other entries of a subsystem's directory. */
static bool is_control_file(const char *name)
{
	return !strcmp(name, "enable") || !strcmp(name, "filter");
}

name_list tracefs_match(int tracefs, const char *subsystems, const char *events)
{
	name_list found = { 0 };

	if (tracefs < 0)
		return found;

	auto_names name_list all = sysfs_entries(tracefs, "events");

	vector_for_each(subsystem, &all) {
		/* These are ftrace's own record types, on which no program runs. */
		if (fnmatch(subsystems, *subsystem, 0) != 0 || !strcmp(*subsystem, "ftrace"))
			continue;

		auto_names name_list names = sysfs_entries(tracefs, "events/%s", *subsystem);

		vector_for_each(name, &names) {
			if (!fnmatch(events, *name, 0) && !is_control_file(*name))
				vector_push(&found, xasprintf("%s:%s", *subsystem, *name));
		}
	}
	return found;
}

/* Lines look like "p:GROUP/EVENT PLACE". */
static bool defines_probe(int tracefs, const char *list, const char *path)
{
	int fd = openat(tracefs, list, O_RDONLY | O_CLOEXEC);
	auto_fclose FILE *file = fd < 0 ? NULL : must_have(fdopen(fd, "r"));
	auto_mem char *wanted = xasprintf(":%s ", path);
	auto_mem char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) >= 0) {
		if (starts_with(strchrnul(line, ':'), wanted))
			return true;
	}
	return false;
}

int tracefs_describe(int tracefs, const char *name, uint64_t *id, enum event_hook *hook,
		     struct error *err)
{
	auto_mem char *path = xstrdup(name);

	path[strcspn(path, ":")] = '/';

	auto_mem char *line = sysfs_line(tracefs, "events/%s/id", path);

	if (!line || !sysfs_number(line, id))
		return error_set(err, EACCES,
				 "cannot read the number of the tracepoint %s: "
				 "run as root, or choose another",
				 name);
	*hook = starts_with(name, "syscalls:")			? HOOK_SYSCALL
		: defines_probe(tracefs, "kprobe_events", path) ? HOOK_KPROBE
		: defines_probe(tracefs, "uprobe_events", path) ? HOOK_UPROBE
								: HOOK_TRACEPOINT;
	return 0;
}
