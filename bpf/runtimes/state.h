/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers of runtimes keep on each CPU. */
#pragma once

#include "runtime_records.h"

#define RUNTIME_OBJECT_BYTES 512
#define RUNTIME_SCRATCH_BYTES 2048
#define CODE_CACHE_SLOTS 1024
#define CODE_CACHE_WAYS 4
#define THREAD_CACHE_SLOTS 256

/* All that a step of a walk changes, so that it can be undone. */
struct runtime_walk {
	__u64 frames_left;
	__u64 anchor, native; /* the last anchor, and the index of the native frame that holds it */
	/* The runtimes' own structs overlay this: see runtime_scratch(). */
	__u8 scratch[RUNTIME_SCRATCH_BYTES] __attribute__((aligned(8)));
};

struct runtime_state {
	struct runtime_binding binding;
	__u64 code_seed; /* differs for each process and buffer */
	__u32 outcome;	 /* enum runtime_step */
	__u16 steps;
	bool was_met; /* by the last stack, whose callers the next may reuse */
	struct runtime_walk walk;
	__u8 object[RUNTIME_OBJECT_BYTES + 8]; /* lasts for one step */

	struct code_record code;
	__u64 part_addresses[CODE_PARTS];
	struct cached_record codes[CODE_CACHE_SLOTS];
	__u64 threads[THREAD_CACHE_SLOTS]; /* hints, by tid, of where a thread's state is */

	__u64 remote_bytes; /* the kernel's address of a copy of another task's memory */
	struct runtime_walk before_step;
};
