/* The paths of cgroups, from the ids that samples carry. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"

struct cgroups {
	char *mount; /* NULL if cgroup v2 is not mounted */
	int mount_fd;
	struct intern ids;
	VECTOR(char *) paths;
};

void cgroups_init(struct cgroups *cgroups);
void cgroups_deinit(struct cgroups *cgroups);
/* Forgets the paths if there are many, since containers come and go. */
void cgroups_trim(struct cgroups *cgroups);

/* `member` is a thread that was in it. A cgroup that has been removed is "[cgroup ID]". */
const char *cgroups_path(struct cgroups *cgroups, uint64_t id, pid_t member);
