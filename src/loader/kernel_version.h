/* The questions of kernel/features.h, asked of a version. */
#pragma once

#include <string.h>

#include "kernel/features.h"

static inline bool version_has(struct kernel_version version, unsigned wanted)
{
	struct kernel_version running = kernel_version_running();

	if (!memcmp(&version, &running, sizeof(version)))
		return kernel_has(wanted);
	return (kernel_features_of(version, NULL).present & wanted) == wanted;
}

#define kernel_is_supported(version) version_has(version, KERNEL_FOR_SAMPLING)
#define kernel_reads_user_safely(version) version_has(version, KERNEL_SAFE_USER_READS)
#define kernel_steps_over_arm64_breakpoints(version) version_has(version, KERNEL_ARM64_BREAKPOINTS)
