#include "runtime/perf_map/jit_tmp.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/vector.h"

struct directory {
	dev_t device;
	ino_t inode;
	int fd;
	size_t users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct directory) directories;

int jit_tmp_share(int fd)
{
	auto_close int offered = fd;
	struct stat status;
	int handle = -1;

	if (fstat(fd, &status) < 0)
		return -1;
	pthread_mutex_lock(&lock);
	vector_for_each(known, &directories) {
		if (known->device == status.st_dev && known->inode == status.st_ino) {
			known->users++;
			handle = known->fd;
		}
	}
	if (handle < 0) {
		handle = take_fd(offered);
		vector_push(&directories,
			    (struct directory){ status.st_dev, status.st_ino, handle, 1 });
	}
	pthread_mutex_unlock(&lock);
	return handle;
}

void jit_tmp_release(int handle)
{
	pthread_mutex_lock(&lock);
	vector_for_each(known, &directories) {
		if (known->fd == handle && !--known->users) {
			close(handle);
			*known = directories.items[--directories.size];
			break;
		}
	}
	pthread_mutex_unlock(&lock);
}
