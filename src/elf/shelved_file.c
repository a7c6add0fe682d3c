#include "elf/shelved_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/alloc.h"

struct shelved_file {
	char *path;
	pid_t tid;
	uint64_t code_offset;
	struct held_file file; /* as it was */
	struct stat status;
	void *mapping; /* which keeps a deleted file, and leads to it from any root */
};

struct shelved_file *shelved_file_new(struct object_file *object, pid_t tid)
{
	struct shelved_file *shelved = xmalloc(sizeof(*shelved));
	int fd = object_file_fd(object);

	*shelved = (struct shelved_file){
		.path = xstrdup(object->path),
		.tid = tid,
		.code_offset = object->elf ? object->elf->start : 0,
		.file = object->file,
		.mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0),
	};
	fstat(fd, &shelved->status);
	object_file_free(object);
	return shelved;
}

void shelved_file_free(struct shelved_file *shelved)
{
	if (!shelved)
		return;
	if (shelved->mapping != MAP_FAILED)
		munmap(shelved->mapping, 1);
	free(shelved->path);
	free(shelved);
}

static bool is_unchanged(const struct shelved_file *shelved, int fd)
{
	struct held_file file = shelved->file;
	struct stat now;

	file.fd = fd;
	return !fstat(fd, &now) && now.st_dev == shelved->status.st_dev &&
	       now.st_ino == shelved->status.st_ino && held_file_unchanged(&file);
}

static int keep_if_unchanged(const struct shelved_file *shelved, int opened)
{
	auto_close int fd = opened;

	return is_unchanged(shelved, fd) ? take_fd(fd) : -1;
}

struct object_file *shelved_file_open(const struct shelved_file *shelved)
{
	unsigned long start = (unsigned long)shelved->mapping;
	auto_mem char *link =
		xasprintf("/proc/self/map_files/%lx-%lx", start, start + getpagesize());
	auto_mem char *root = xasprintf("/proc/%d/root", shelved->tid);
	auto_close int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = keep_if_unchanged(shelved, open_regular_link(link));

	/* Following that link takes a capability that sampling does not. */
	if (fd < 0)
		fd = keep_if_unchanged(shelved, open_regular_file(root_fd, shelved->path));
	if (fd < 0)
		return NULL;

	auto_free(object_file) struct object_file *object = object_file_open_mapped(
		fd, &(struct binary_origin){ shelved->path, root_fd }, shelved->code_offset);

	return is_unchanged(shelved, fd) ? take(object) : NULL;
}
