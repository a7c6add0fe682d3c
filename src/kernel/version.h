/* Which release of Linux a kernel is. For what it can do, see kernel/features.h. */
#pragma once

#include <stdbool.h>

struct kernel_version {
	unsigned major, minor, patch;
};

/* The upstream version, from uname's release and version, and Ubuntu's signature or "". */
struct kernel_version kernel_version_parse(const char *release, const char *version,
					   const char *signature);
struct kernel_version kernel_version_running(void);

bool kernel_version_at_least(struct kernel_version version, unsigned major, unsigned minor);
