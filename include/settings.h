/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the loader tells the BPF programs before it loads them, and while they run. */
#pragma once

#include "records.h"

#define MAX_USER_FRAMES 4096
#define MAX_KERNEL_FRAMES 512

enum walker {
	WALKER_NONE,
	WALKER_FRAME_POINTER,
	WALKER_RULES,
};

struct event_settings {
	__u32 max_stack;
	__u8 walker;
	__u8 kernel_stack;
	__u8 timed;
	__u8 drop_user, drop_kernel;
	__u8 reserved[7];
};
_Static_assert(sizeof(struct event_settings) == 16, "implicit padding");

/* Constant once loaded, so the verifier removes the code that a run does not need. */
struct sampler_settings {
	__u64 hash_seed;
	__u32 cpu_count;
	__u32 buffer_bytes;
	__u32 row_mask;
	__u32 page_shift;
	__u32 kernel_frames;
	__u32 uid;
	__u8 by_uid, by_cgroup, by_task, from_exec;
	__u8 keep_idle;
	__u8 may_read_user;
	__u8 reserved[2];
	struct event_settings events[MAX_EVENTS];
};
_Static_assert(sizeof(struct sampler_settings) == 40 + 16 * MAX_EVENTS, "implicit padding");

/* Keys of the map of target tasks are pids, or tids with this bit. */
#define TARGET_IS_THREAD (1U << 31)

#define CACHE_LINE __attribute__((aligned(128)))

struct control {
	/* Written by the loader. Samples go to buffer `generation % 2`. */
	__u64 generation;
	__u64 files_retired; /* a change makes every CPU forget its mappings */
	/* Written by inspect_self. */
	__u64 pid_namespace;
	__u64 start_time_ns;
	__u32 pid_level;

	__u32 files_full; /* set by BPF, cleared by the loader */
	__u32 files_seen CACHE_LINE;
	__u64 samples_on_unknown_cpus[MAX_EVENTS];
	struct {
		__u64 claimed CACHE_LINE;
	} buffers[2];
};

/* inspect_self looks up one of the loader's own addresses, as a sample would. */
struct inspection {
	__u64 address;
	__u64 start, end, offset;
	struct file_identity file;
};
