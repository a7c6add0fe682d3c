#include "collect/cgroups.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/targets_lookup.h"

#define REMEMBERED_CGROUPS 4096
#define ROOT_CGROUP_ID 1
#define FILEID_KERNFS 0xfe

void cgroups_init(struct cgroups *cgroups)
{
	*cgroups = (struct cgroups){ .mount = cgroup2_mount(), .ids = INTERN_FIXED(uint64_t) };
	cgroups->mount_fd = cgroups->mount ? open(cgroups->mount, O_DIRECTORY | O_CLOEXEC) : -1;
}

void cgroups_deinit(struct cgroups *cgroups)
{
	vector_for_each(path, &cgroups->paths)
		free(*path);
	vector_deinit(&cgroups->paths);
	intern_deinit(&cgroups->ids);
	cleanup_fd(&cgroups->mount_fd);
	free(cgroups->mount);
}

void cgroups_trim(struct cgroups *cgroups)
{
	if (cgroups->paths.size <= REMEMBERED_CGROUPS)
		return;
	cgroups_deinit(cgroups);
	cgroups_init(cgroups);
}

/* Needs CAP_DAC_READ_SEARCH, but no member. */
static char *path_by_handle(const struct cgroups *cgroups, uint64_t id)
{
	auto_mem struct file_handle *handle = xmalloc(sizeof(*handle) + sizeof(id));

	*handle = (struct file_handle){ .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS };
	memcpy(handle->f_handle, &id, sizeof(id));

	auto_close int fd = open_by_handle_at(cgroups->mount_fd, handle, O_PATH | O_CLOEXEC);
	auto_mem char *link = xasprintf("/proc/self/fd/%d", fd);
	auto_mem char *path = fd >= 0 ? realpath(link, NULL) : NULL;
	size_t prefix = strlen(cgroups->mount);

	return path && !strncmp(path, cgroups->mount, prefix)
		       ? xstrdup(path[prefix] ? path + prefix : "/")
		       : NULL;
}

static char *path_by_member(pid_t member)
{
	auto_mem char *name = xasprintf("/proc/%d/cgroup", member), *line = NULL;
	auto_fclose FILE *file = fopen(name, "re");
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		if (!strncmp(line, "0::", 3))
			return xstrndup(line + 3, strcspn(line + 3, "\n"));
	}
	return NULL;
}

/* A cgroup's id is its directory's inode number. */
static bool is_path_of(const struct cgroups *cgroups, const char *path, uint64_t id)
{
	struct stat status;

	return path && path[0] == '/' &&
	       !fstatat(cgroups->mount_fd, path + 1, &status, AT_EMPTY_PATH) && status.st_ino == id;
}

static char *find_path(const struct cgroups *cgroups, uint64_t id, pid_t member)
{
	if (id == ROOT_CGROUP_ID)
		return xstrdup("/");

	auto_mem char *by_handle = cgroups->mount ? path_by_handle(cgroups, id) : NULL;

	if (is_path_of(cgroups, by_handle, id))
		return take(by_handle);

	auto_mem char *by_member = path_by_member(member);

	if (is_path_of(cgroups, by_member, id))
		return take(by_member);
	return xasprintf("[cgroup %" PRIu64 "]", id);
}

const char *cgroups_path(struct cgroups *cgroups, uint64_t id, pid_t member)
{
	uint32_t index = intern_add(&cgroups->ids, &id, sizeof(id));

	if (index == cgroups->paths.size)
		vector_push(&cgroups->paths, find_path(cgroups, id, member));
	return cgroups->paths.items[index];
}
