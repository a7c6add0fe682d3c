#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/alloc.h"

#define MAX_SYMLINKS 40

/* `name` in the directory that holds `path`. */
static char *beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(basename(path) - path), path, name);
}

/* The kernel's protected_symlinks rule: in /tmp, another user's link must not steer root. */
static bool may_follow(const char *path, const struct stat *link)
{
	auto_mem char *directory = beside(path, ".");
	const mode_t shared = S_ISVTX | S_IWOTH;
	struct stat parent;

	return link->st_uid == geteuid() ||
	       (!stat(directory, &parent) &&
		((parent.st_mode & shared) != shared || parent.st_uid == link->st_uid));
}

/* Unlike realpath(), this accepts a link to a file that does not exist yet. */
static char *follow_symlinks(const char *start)
{
	auto_mem char *path = xstrdup(start);

	for (int i = 0; i < MAX_SYMLINKS; i++) {
		char target[PATH_MAX] = "";
		struct stat link;

		if (lstat(path, &link) < 0)
			return errno == ENOENT ? take(path) : NULL;
		if (!S_ISLNK(link.st_mode))
			return take(path);
		if (!may_follow(path, &link)) {
			errno = EACCES;
			return NULL;
		}
		if (readlink(path, target, sizeof(target) - 1) < 0)
			return NULL;

		auto_mem char *link_path = path;
		path = *target == '/' ? xstrdup(target) : beside(link_path, target);
	}
	errno = ELOOP;
	return NULL;
}

/* Signals wait for as long as the temporary name exists, so that they cannot leave it behind. */
static void choose_temporary_name(struct atomic_file *file)
{
	uint64_t unique;
	sigset_t all;

	if (getrandom(&unique, sizeof(unique), GRND_INSECURE) != sizeof(unique))
		unique = getpid();

	auto_mem char *name = xasprintf(".bpfprof-%016" PRIx64, unique);

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &file->old_signals);
	file->temporary = beside(file->path, name);
}

static void forget_temporary_name(struct atomic_file *file)
{
	free(take(file->temporary));
	sigprocmask(SIG_SETMASK, &file->old_signals, NULL);
}

/* A file without a name vanishes even on SIGKILL. NFS has none, and naming one needs /proc. */
static int open_draft(struct atomic_file *file, mode_t mode)
{
	auto_mem char *directory = beside(file->path, ".");

	if (!access("/proc/self/fd", X_OK)) {
		file->fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
		if (file->fd >= 0)
			return 0;
	}
	choose_temporary_name(file);
	file->fd = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	return file->fd < 0 ? -1 : 0;
}

int atomic_file_create(const char *path, struct atomic_file **ret)
{
	auto_free(atomic_file) struct atomic_file *file = xcalloc(1, sizeof(*file));
	struct stat old;

	file->fd = -1;
	file->path = follow_symlinks(path);
	if (!file->path)
		return -1;

	bool replaces = !lstat(file->path, &old) && S_ISREG(old.st_mode);

	if (open_draft(file, replaces ? 0600 : 0666) < 0)
		return -1;
	if (replaces) {
		/* Not every user or file system can do these, and the content matters more. */
		fchmod(file->fd, old.st_mode & 0777);
		(void)!fchown(file->fd, old.st_uid, old.st_gid);
	}
	*ret = take(file);
	return 0;
}

void atomic_file_free(struct atomic_file *file)
{
	int code = errno;

	if (!file)
		return;
	cleanup_fd(&file->fd);
	if (file->temporary) {
		unlink(file->temporary);
		forget_temporary_name(file);
	}
	free(file->path);
	free(file);
	errno = code;
}

int atomic_file_commit(struct atomic_file *file)
{
	/* Some file systems report a full disk only now. */
	if (fsync(file->fd) < 0 && errno != EINVAL)
		return -1;
	if (!file->temporary) {
		auto_mem char *handle = xasprintf("/proc/self/fd/%d", file->fd);

		if (!linkat(AT_FDCWD, handle, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW))
			return 0;
		if (errno != EEXIST)
			return -1;
		choose_temporary_name(file);
		if (linkat(AT_FDCWD, handle, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) < 0)
			return -1;
	}
	if (rename(file->temporary, file->path) < 0)
		return -1;
	forget_temporary_name(file);
	return 0;
}
