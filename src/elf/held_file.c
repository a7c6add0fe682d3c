#include "elf/held_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"

struct held_file held_file_from(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return (struct held_file){ .fd = fd, .size = -1 };
	return (struct held_file){
		fd, status.st_size, status.st_mtim, status.st_ctim, status.st_nlink, status.st_uid
	};
}

void held_file_close(struct held_file *file)
{
	cleanup_fd(&file->fd);
	*file = NO_HELD_FILE;
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool held_file_unchanged(const struct held_file *file)
{
	struct stat now;

	if (file->fd < 0)
		return true;
	if (fstat(file->fd, &now) < 0 || now.st_size != file->size ||
	    !same_time(now.st_mtim, file->modified))
		return false;
	/*
	 * `cp -p` can put the old mtime back, which only ctime shows. But unlinking moves ctime
	 * too, and a deleted binary still holds the code that runs.
	 */
	return same_time(now.st_ctim, file->changed) || now.st_nlink != file->links;
}

/* Opening a FIFO blocks and opening a device can act on it, so `handle` has opened nothing yet. */
static int open_if_regular(int handle)
{
	struct stat status;

	/* Files in /proc, some of which are used up by reading, claim to be empty. */
	if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return -1;
	auto_mem char *same_file = xasprintf("/proc/self/fd/%d", handle);

	/* Without O_NONBLOCK, a lease on the file would hold us up. */
	return open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_handle(int root_fd, const char *path, uint64_t resolve)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = resolve | RESOLVE_NO_MAGICLINKS | (root_fd >= 0 ? RESOLVE_IN_ROOT : 0),
	};

	return syscall(SYS_openat2, root_fd >= 0 ? root_fd : AT_FDCWD, path, &how, sizeof(how));
}

int open_regular_file(int root_fd, const char *path)
{
	auto_close int handle = open_handle(root_fd, path, 0);

	return open_if_regular(handle);
}

/* The first answer, because another thread may be between the change of user and its undoing. */
static int usual_dumpable(void)
{
	static atomic_int usual = -1;
	int unknown = -1;

	if (usual < 0)
		atomic_compare_exchange_strong(&usual, &unknown, prctl(PR_GET_DUMPABLE));
	return usual;
}

/* The kernel checks the directories. Unlike glibc's setgroups(), these calls affect one thread. */
static int open_handle_as(uid_t author, int root_fd, const char *path)
{
	int dumpable = usual_dumpable(), group_count = getgroups(0, NULL);
	auto_mem gid_t *groups = xcalloc(group_count, sizeof(*groups));

	group_count = getgroups(group_count, groups);

	bool left_groups = group_count > 0 && syscall(SYS_setgroups, 0, NULL) == 0;
	uid_t user = setfsuid(author);
	gid_t group = setfsgid(NOBODY);
	int handle = open_handle(root_fd, path, 0);

	setfsuid(user);
	setfsgid(group);
	if (left_groups)
		syscall(SYS_setgroups, group_count, groups);
	prctl(PR_SET_DUMPABLE, dumpable);
	return handle;
}

int open_regular_file_for(uid_t author, int root_fd, const char *path)
{
	if (author == 0 || author == geteuid())
		return open_regular_file(root_fd, path);

	auto_close int handle = open_handle_as(author, root_fd, path);
	struct stat status;

	if (fstat(handle, &status) < 0 || (status.st_uid != author && !(status.st_mode & S_IROTH)))
		return -1;
	return open_if_regular(handle);
}

int open_recorded_path(const char *path)
{
	auto_close int handle = open_handle(-1, path, RESOLVE_NO_SYMLINKS);

	return handle >= 0 ? open_if_regular(handle)
			   : open_regular_file_for(geteuid() ?: NOBODY, -1, path);
}

int open_regular_link(const char *path)
{
	auto_close int handle = open(path, O_PATH | O_CLOEXEC);

	return open_if_regular(handle);
}
