#pragma once

#include <sys/types.h>

#include "profile/builder.h"

/* Frames for a process's anonymous code, named from /tmp/perf-PID.map if that `may_be_read`. */
void perf_map_name(struct profile_builder *builder, pid_t pid, bool may_be_read,
		   const uint64_t *addresses, size_t count, uint32_t *frames);
