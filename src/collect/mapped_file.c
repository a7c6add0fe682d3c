#include "collect/mapped_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "elf/held_file.h"

/* Joins the first `size` bytes of the record's components, which come last one first. */
static char *join_path(const struct file_record *record, size_t size)
{
	const char *component = (const char *)(record + 1);
	char *path = xcalloc(size + 1, 1);

	while (size) {
		size_t length = strnlen(component, size - 1);

		size -= length + 1;
		path[size] = '/';
		memcpy(path + size + 1, component, length);
		component += length + 1;
	}
	return path;
}

bool mapped_file_matches(struct sampler *sampler, int fd, const struct file_identity *sampled)
{
	struct file_identity found;
	struct stat status;

	if (!sampler_identify(sampler, fd, &found))
		return false;
	/*
	 * Unlinking changes ctime. Otherwise it may be the only sign of an overwrite, as `cp -p`
	 * keeps mtime; a file that was merely renamed is announced again.
	 */
	if (found.ctime_ns != sampled->ctime_ns && !fstat(fd, &status) && !status.st_nlink)
		found.ctime_ns = sampled->ctime_ns;
	found.member = sampled->member;
	return !memcmp(&found, sampled, sizeof(found));
}

static int keep_if_same(struct sampler *sampler, int opened, const struct file_identity *sampled)
{
	auto_close int fd = opened;

	return fd >= 0 && mapped_file_matches(sampler, fd, sampled) ? take_fd(fd) : -1;
}

void mapped_file_open(struct mapped_file *file, struct sampler *sampler,
		      const struct file_record *record)
{
	auto_mem char *root = xasprintf("/proc/%u/root", record->tid);
	auto_mem char *mapped =
		xasprintf("/proc/%u/map_files/%llx-%llx", record->tid, record->start, record->end);

	file->path = join_path(record, record->bytes_below_root ?: record->path_bytes);
	file->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	file->fd = keep_if_same(sampler, open_regular_link(mapped), &record->identity);
	if (file->fd < 0 && file->root_fd >= 0)
		file->fd = keep_if_same(sampler, open_regular_file(file->root_fd, file->path),
					&record->identity);
	if (file->fd >= 0)
		return;

	/* The process has gone. We may share its mounts, if not its root. */
	char *paths[] = { join_path(record, record->path_bytes), xstrdup(file->path) };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (file->fd < 0 &&
		    (file->fd = keep_if_same(sampler, open_regular_file(-1, paths[i]),
					     &record->identity)) >= 0) {
			cleanup_fd(&file->root_fd);
			file->root_fd = -1;
			free(file->path);
			file->path = take(paths[i]);
		}
		free(paths[i]);
	}
}

void mapped_file_deinit(struct mapped_file *file)
{
	free(file->path);
	cleanup_fd(&file->fd);
	cleanup_fd(&file->root_fd);
}
