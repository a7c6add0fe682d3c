/* The things about a kernel that cannot be learnt by trying. */
#pragma once

#include <stdbool.h>

struct kernel_version {
	unsigned major, minor, patch;
};

/* The upstream version, from uname's release and version, and Ubuntu's signature or "". */
struct kernel_version kernel_version_parse(const char *release, const char *version,
					   const char *signature);
struct kernel_version kernel_version_running(void);

/* Mappings are in a maple tree since 6.1. */
bool kernel_is_supported(struct kernel_version version);

/* Before a fix in 6.1.36 and 6.3.10, reading user memory from an interrupt can deadlock. */
bool kernel_reads_user_safely(struct kernel_version version);

/*
 * Before a fix in 6.1.55 and 6.5.5, arm64 does not step over a breakpoint that has a BPF program,
 * so the instruction traps for ever.
 */
bool kernel_steps_over_arm64_breakpoints(struct kernel_version version);
