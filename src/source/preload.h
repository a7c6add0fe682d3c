/* The library that goes in front of a launched command's allocator (preload/heap.c). */
#pragma once

#include "target/targets.h"

#define PRELOAD_PATH_BYTES 64

/*
 * Gives the path of a copy that samples at this interval. False if the command would not call it,
 * or it cannot be stored.
 */
bool preload_for_command(const struct target_options *targets, uint64_t interval,
			 char path[PRELOAD_PATH_BYTES]);
