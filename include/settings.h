/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells the BPF programs before it loads them, and while they run. */
#pragma once

#include "probe_settings.h"
#include "records.h"

#define MAX_USER_FRAMES 4096
#define MAX_KERNEL_FRAMES 512

enum walker {
	WALKER_NONE,
	WALKER_FRAME_POINTER,
	WALKER_RULES,
};

/* What becomes of the idle task's samples. */
enum idle_samples {
	IDLE_DROPPED,
	IDLE_INTERRUPTS_KEPT,
	IDLE_KEPT,
};

struct event_settings {
	/* A tracepoint's program runs at every hit, and picks its samples by one of these. */
	__u64 period, interval_ns;
	__u32 max_stack;
	__u8 by_task;
	__u8 is_syscall;
	__u8 walker;
	__u8 kernel_stack;
	__u8 timed;
	__u8 drop_user, drop_kernel;
	__u8 is_hardware;
	__u8 pmu_excludes; /* the level that is dropped, so a sample there has skidded */
	__u8 is_paced;	   /* its counters overflow at every hit */
	__u8 idle;
	__u8 reserved[1];
};
_Static_assert(sizeof(struct event_settings) == 32, "implicit padding");

#define CGROUP_NAME_WORDS 16

/* Constant once loaded, so the verifier removes the code that a run does not need. */
struct sampler_settings {
	__u64 hash_seed;
	__u64 quantum_ns; /* of the slices of time; 0: none */
	__u64 cgroup;	  /* the id of the target, or 0 */
	/* Of the targets, padded with zeros; all zeros for any. */
	__u64 comm[2], cgroup_name[CGROUP_NAME_WORDS];
	__u32 cpu_count;
	__u32 buffer_bytes;
	__u32 row_mask;
	__u32 page_shift;
	__u32 kernel_frames;
	__u32 uid;
	__u32 file_numbers; /* how many there are in their cycle */
	__u32 runtimes;	    /* 1 << kind, for each whose walker is to be loaded */
	__u32 first_nested_state, nested_levels; /* each level has a state for each CPU */
	__u8 by_uid, from_exec;
	__u8 keep_idle;
	__u8 may_read_user;
	__u8 tracks_blocked, blocked_event, blocked_by_task;
	__u8 walkers; /* 1 << walker, for each that an event uses */
	__u8 cmdline;
	__u8 reserved[7];
	struct probe_settings probes;
	struct event_settings events[MAX_EVENTS];
};
_Static_assert(sizeof(struct sampler_settings) == 256 + 32 * MAX_EVENTS, "implicit padding");

#define MAX_NESTED_LEVELS 3

/* Programs that can interrupt each other need working memory of their own. */
enum state_bank {
	SAMPLING_STATES,  /* one for each CPU */
	USER_SPACE_STATE, /* one, for the programs that user space runs */
	SWITCHING_STATES, /* one for each CPU, if blocked time is tracked */
};

SHARED_INLINE __u32 state_index(enum state_bank bank, __u32 cpu, __u32 cpu_count)
{
	return cpu + (bank == SAMPLING_STATES ? 0 : cpu_count + (bank == SWITCHING_STATES));
}

/* Keys of the map of target tasks are pids, or tids with this bit. */
#define TARGET_IS_THREAD (1U << 31)

#define CACHE_LINE __attribute__((aligned(128)))

struct control {
	/* Written by user space. Samples go to buffer `generation % 2`. */
	__u64 generation;
	__u64 files_changed; /* a change makes every CPU forget its mappings */
	/* `files_seen` stays below this. It is raised once no file has the numbers that come next.
	 */
	__u64 files_limit;
	__u64 time_origin_ns;
	__u64 has_label_sources;
	__u64 tracing; /* tracepoints have no counter to switch them on and off */
	/* A flush counts open intervals up to `flush_ns`. The first only starts their clocks. */
	__u64 flush_ns;
	__u64 flush_is_first, flush_is_last;
	__u64 flush_deferred; /* set by BPF: threads that need a drain and another flush */
	/* Written by inspect_self. */
	__u64 pid_namespace;
	__u64 start_time_ns;
	__u32 pid_level;

	__u32 files_full; /* set by BPF, cleared by user space */
	__u64 files_seen CACHE_LINE;
	__u64 waking; /* a program is writing to the ring of wakeups */
	__u64 drops[MAX_EVENTS][DROP_KINDS];
	struct {
		__u64 claimed CACHE_LINE;
		__u64 has_files; /* any records of them */
	} buffers[2];
};

/* inspect_self looks up one of our own addresses, as a sample would. */
struct inspection {
	__u64 address;
	__u64 start, end, offset;
	struct file_identity file;
};
