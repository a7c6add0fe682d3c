/* Where the probes of a run go, and what their programs need. The loader places them. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "probe_settings.h"
#include "probe_sites.h"
#include "target/targets.h"

struct probe_site {
	uint64_t offset;    /* in the file */
	uint64_t semaphore; /* the offset of a counter that the kernel raises meanwhile, or 0 */
	union probe_cookie cookie;
};

struct probed_file {
	int fd;
	char *path;
	dev_t device;
	ino_t inode;
	VECTOR(struct probe_site) sites;
	pid_list pids; /* and the processes that they start; none: every process */
};

struct kernel_site {
	char *function; /* NULL for a system call's tracepoint */
	uint64_t tracepoint;
	bool is_optional; /* it is one of a glob's, some of which the kernel may bar */
	union probe_cookie cookie;
};

struct probe_plan {
	struct probe_settings settings;
	struct probe_tables *tables; /* NULL unless an event has a filter or a weight */
	uint32_t list_count;
	VECTOR(struct probed_file) files;
	VECTOR(struct kernel_site) kernel_sites;
};

void probe_plan_free(struct probe_plan *plan);
DEFINE_AUTO_FREE(probe_plan)
