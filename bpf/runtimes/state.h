/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers of runtimes keep on each CPU. */
#pragma once

#include "records.h"
#include "runtime_records.h"

#define SCRIPT_OBJECT_BYTES 256
#define CODE_CACHE_SLOTS 1024
#define THREAD_CACHE_SLOTS 64

/* The walk of an interpreter's frames. */
struct runtime_state {
	struct runtime_binding interpreter;
	__u64 tid;
	__u64 instance, thread, frame, group; /* addresses of the interpreter's own structures */
	__u64 frames_left;
	__u64 anchor, native; /* the last anchor, and the index of the native frame that holds it */
	__u8 object[SCRIPT_OBJECT_BYTES + 8];

	__u64 code_seed;
	__u64 part_addresses[CODE_PARTS];
	__u64 threads[THREAD_CACHE_SLOTS]; /* by tid, where its state was last found */
	struct cached_record codes[CODE_CACHE_SLOTS];
	struct code_record code;
};
