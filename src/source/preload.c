#include "source/preload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"
#include "heap_preload.h"
#include "source/heap.h"
#include "source/target_files.h"

/*
 * The file stays. Its path is in the environment of whatever outlives the run, so it must go on
 * working, and nobody else may ever put something there.
 */
#define CACHE_DIRECTORY "/var/cache/bpfprof"

EMBED_FILE(preload_library, "heap.so");

/* The loader of such a program ignores LD_PRELOAD. */
static bool gains_privileges(int fd)
{
	struct stat status;

	return fstat(fd, &status) || status.st_mode & (S_ISUID | S_ISGID) ||
	       fgetxattr(fd, "security.capability", NULL, 0) > 0;
}

static bool uses_preloaded_allocator(const struct target_options *targets)
{
	auto_target_files target_file_list files = { 0 };

	target_files_of_command(targets, &files);
	/* A sanitizer refuses to run unless it comes first. */
	vector_for_each(file, &files) {
		if (!file->is_program && strstr(basename(file->path), "san."))
			return false;
	}

	auto_close int fd = files.size ? open_regular_link(files.items->path) : -1;
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

	/* A script's interpreter is taken to be an ordinary program. */
	if (!elf)
		return true;
	return elf->is_64_bit && elf_file_segment_of_type(elf, PT_INTERP) &&
	       !gains_privileges(fd) && !has_own_allocator(fd, files.items->path);
}

/* The command may be another user's, or become one's. */
static bool all_may_enter(const char *directory)
{
	struct stat status;

	return !stat(directory, &status) && status.st_mode & S_IXOTH;
}

static int open_cache(void)
{
	struct stat status;
	struct statvfs mount;

	if (!mkdir(CACHE_DIRECTORY, 0755))
		chmod(CACHE_DIRECTORY, 0755);

	auto_close int fd = open(CACHE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) || fstatvfs(fd, &mount) || status.st_uid ||
	    status.st_mode & (S_IWGRP | S_IWOTH) || mount.f_flag & ST_NOEXEC ||
	    !all_may_enter(CACHE_DIRECTORY) || !all_may_enter(CACHE_DIRECTORY "/.."))
		return -1;
	return take_fd(fd);
}

/* An existing file is never replaced: another run may have its probes in it. */
static bool store(int directory, const char *name, const char *bytes, size_t size)
{
	if (!faccessat(directory, name, R_OK, AT_EACCESS))
		return true;

	auto_close int fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0644);
	auto_mem char *link = xasprintf("/proc/self/fd/%d", fd);

	if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size && !fchmod(fd, 0644) && !fsync(fd))
		linkat(AT_FDCWD, link, directory, name, AT_SYMLINK_FOLLOW);
	return !faccessat(directory, name, R_OK, AT_EACCESS);
}

bool preload_for_command(const struct target_options *targets, uint64_t interval,
			 char path[PRELOAD_PATH_BYTES])
{
	/* Before that, dlsym() is in a library that a program need not have. */
	if (!__GLIBC_PREREQ(2, 34) || !uses_preloaded_allocator(targets))
		return false;

	size_t size = (uintptr_t)preload_library_end - (uintptr_t)preload_library;
	auto_mem char *bytes = memcpy(xmalloc(size), preload_library, size);
	void *mark = memmem(bytes, size, &(uint64_t){ PRELOAD_INTERVAL_MARK }, sizeof(interval));
	auto_close int directory = open_cache();

	if (!mark || directory < 0)
		return false;
	memcpy(mark, &interval, sizeof(interval));

	auto_mem char *name =
		xasprintf("heap-%016" PRIx64 ".so", (uint64_t)XXH3_64bits(bytes, size));

	if (!store(directory, name, bytes, size))
		return false;
	snprintf(path, PRELOAD_PATH_BYTES, CACHE_DIRECTORY "/%s", name);
	return true;
}
