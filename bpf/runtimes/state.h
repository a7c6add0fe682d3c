/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers of runtimes keep on each CPU. */
#pragma once

#include "runtime_records.h"

#define RUNTIME_OBJECT_BYTES 512
#define RUNTIME_SCRATCH_BYTES 2048
#define CODE_CACHE_SLOTS 1024
#define CODE_CACHE_WAYS 4
#define THREAD_CACHE_SLOTS 256

/* What a step of the native walk changes in struct unwind_state. */
#define UNWIND_REGISTER_BYTES __builtin_offsetof(struct unwind_state, saved)

/* See unwind/jit.h. */
struct jit_walk {
	__u64 registers[UNWIND_REGISTER_BYTES / 8]; /* at the gap */
	__u32 gap;				    /* its index in the frames, or 0 */
	__u8 gap_end, later_end; /* enum walk_end: at that, and at any further out */
	__u8 kind;		 /* enum runtime_kind */
	bool goes_on;		 /* the last step was the JIT's */
};

/* All that a step of a walk changes, so that it can be undone. */
struct runtime_walk {
	__u64 frames_left;
	__u64 anchor, native; /* the last anchor, and the index of the native frame that holds it */
	struct jit_walk jit;
	/* The runtimes' own structs overlay this: see runtime_scratch(). */
	__u8 scratch[RUNTIME_SCRATCH_BYTES] __attribute__((aligned(8)));
};

struct runtime_state {
	struct runtime_binding binding;
	__u64 code_seed; /* differs for each process and buffer */
	__u32 outcome;	 /* enum runtime_step */
	__u32 loaded;	 /* the runtimes, at the last walk */
	/* Of the known callers that are a JIT's: see jit_guard_callers(). */
	__u64 callers_guard;
	__u16 bytecode_slot;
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
	__u64 depth_before_step, registers_before_step[UNWIND_REGISTER_BYTES / 8];
};
