#include "binary/held_file.h"

#include <unistd.h>

#include "base/cleanup.h"

struct held_file held_file_from(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return (struct held_file){ .fd = fd, .size = -1 };
	return (struct held_file){ fd, status.st_size, status.st_mtim, status.st_ctim,
				   status.st_nlink };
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
