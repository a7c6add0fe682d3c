/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps, and each CPU's working memory. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "runtimes/state.h"
#include "settings.h"
#include "sources/hit_state.h"
#include "unwind_table.h"
#include "vmlinux.h"

/*
 * A global function is verified once, by itself, however often it is called. That keeps loading
 * fast; the price is that it must check its pointer arguments for NULL.
 */
#define GLOBAL __attribute__((noinline))

/* An index that the verifier can see to be below `limit`, a power of two. */
#define masked(index, limit)            \
	({                              \
		__u64 index_ = (index); \
		opaque(index_);         \
		index_ % (limit);       \
	})

/* After a plain cast the compiler loads byte by byte. x86-64 and arm64 need no alignment. */
#define load_as(type, address) (*(const type *)__builtin_assume_aligned(address, sizeof(type)))

#define SMALLEST_PAGE 4096
#define WINDOW_BYTES SMALLEST_PAGE
#define SPACES 8
#define SPACE_MAPPINGS 32
#define RULE_CACHE_BITS 12
#define RECORD_CACHE_SLOTS 1024
#define REUSABLE_FRAMES 2048
#define STACK_POINTER_SLOTS 1024
#define SNAPSHOT_RANGES 128
#define RECENT_RANGES 64
#define MAX_FRAMES (MAX_KERNEL_FRAMES + MAX_USER_FRAMES)

/* A copy of the user stack to the end of a page: that costs little more than reading one word. */
struct stack_reader {
	__u64 start;
	__u64 word_starts; /* how many of its bytes a whole word can start at */
	__u64 is_remote;   /* it is not the current thread's stack */
	__u8 bytes[WINDOW_BYTES + 8];
};

/* The code mappings met so far in one address space, and what shows that it has not changed. */
struct address_space {
	__u64 mm, start_time, exec_id, version;
	struct runtime_binding runtime; /* with addresses */
	__u32 count;
	__u32 current;	 /* a bit for each mapping that is known to exist in this version */
	bool is_scanned; /* a whole stack has been searched for mappings */
	struct code_mapping mappings[SPACE_MAPPINGS];
};

/* What a lookup found at an address: a mapping, or with no flags the hole between two. */
struct area {
	__u64 start, end;
	__u64 flags, offset, file;
};

/* A rule that unwind_is_common() accepts. Slots are in bytes, and negative or 0. */
struct common_rule {
	__s16 cfa_offset; /* from SP; if negative, its negation counts from FP; 0: no such rule */
	__s16 ra_slot, fp_slot, bx_slot;
};

struct cached_rule {
	__u64 frame;
	struct common_rule rule;
};

/* How a frame of the walk in hand led to its caller. */
struct walk_step {
	__u64 pc;
	struct common_rule rule;
};

/* A frame of the last stack, with all that the walk from it to the root depended on. */
struct known_caller {
	__u64 pc, sp;
	__u64 fp;		/* 0 if its value did not matter */
	__s16 ra_slot, fp_slot; /* from `sp` to where its callee kept these; 0: `fp` is not there */
	__u32 check;		/* 0, or an interpreted frame's: see interpreted_check() */
};

/* The user frames that this CPU last counted, from the root inwards. See unwind/reuse.h. */
struct last_stack {
	__u64 depth;
	__u64 reusable; /* so many have entries in `callers` and `hashes` */
	__u64 sent;	/* so many are also those of this generation's last count record */
	__u64 hash;	/* of all */
	__u16 by_stack_pointer[STACK_POINTER_SLOTS];
	__u64 frames[MAX_USER_FRAMES];
	__u64 hashes[REUSABLE_FRAMES];
	struct known_caller callers[REUSABLE_FRAMES];
};

struct path_walk {
	__u64 dentry, mount;
	__u64 root_dentry, root_mount;
	struct file_record record;
	char path[FILE_PATH_BYTES + 256];
};

struct snapshot_scan {
	__u64 position; /* of the snapshot's record */
	__u64 words_at; /* of its copy of the stack */
	struct stack_span stack, interrupted, alternate;
	__u64 interrupted_sp;
	__u64 range_count;
	__s64 credit;				 /* in words that may still be scanned */
	__u64 credit_sequence;			 /* the CPU's, when that was last added to */
	struct stack_span recent[RECENT_RANGES]; /* of `ranges`, by a word that lay in them */
	struct stack_span ranges[SNAPSHOT_RANGES];
};

/*
 * Hits of a tracepoint since its last sample, and how many make the next. For blocks, the picks
 * since the threshold was last adjusted, and that threshold.
 */
struct pace {
	__u64 hits, period, time_ns;
};

/* A thread's time off the CPU, weighed and still to be counted. */
struct wait {
	__u64 runnable_kind; /* enum wait_kind */
	__u64 blocked_ns, runnable_ns;
	__u64 since_ns, woken_ns, until_ns, marker;
};

#define LABEL_CACHE_SLOTS 64
/* A power of two above any one copy, so that the verifier can see that it fits. */
#define LABEL_SLACK 1024

struct sample_labels {
	__u64 size, id;
	__u64 unread; /* of a list that is being copied */
	__u8 bytes[SAMPLE_LABEL_BYTES + LABEL_SLACK];
	struct cached_record records[LABEL_CACHE_SLOTS];
};

/* A program holds this from buffer_enter() to buffer_leave(). */
struct cpu_state {
	struct cpu_counters counters;

	/* The sample in hand. */
	__u64 generation;
	__u64 holder; /* the program's context, during its jump to the walker */
	struct sample_context key;
	__u64 period;
	__u64 task, mm;
	__u64 first, depth; /* its frames are [first, depth) */
	__u64 first_user, depth_limit;
	__u64 runtime_depth; /* how many of them, at the end, are an interpreter's words */
	__u64 reused;	     /* so many more user frames are the outermost of `last` */
	__u64 stack_id, cursor;
	__u32 end; /* enum walk_end */
	__u32 space;
	bool by_frame_pointer, is_32_bit, kernel_cut, out_of_room, met_runtime;
	bool in_kernel_entry; /* the task's saved registers are stale */
	struct code_mapping mapping;
	struct unwind_state unwind;

	/* This CPU's block of the buffer. */
	__u64 block_generation, block_next, block_end;
	__u32 snapshots;
	bool has_woken;
	__u64 files_limit;

	struct hit_state hit;
	struct wait wait;
	struct pace paces[MAX_EVENTS];
	__u64 copy_budget, copy_budget_time_ns;
	__u64 last_chunk_asked;

	struct area area;
	__u64 maple_node[MAPLE_NODE_WORDS];
	struct address_space spaces[SPACES];
	struct snapshot_scan scan;
	struct path_walk path;

	struct sample_labels labels;
	struct stack_reader stack;
	__u64 frames[MAX_FRAMES + 1];
	__u64 stack_pointers[MAX_FRAMES + 1];
	struct cached_rule rules[1 << RULE_CACHE_BITS];
	struct cached_record counts[RECORD_CACHE_SLOTS];
	struct walk_step steps[REUSABLE_FRAMES]; /* of the outermost of `frames`, by their index */
	struct last_stack last;
	struct runtime_state runtime;
} CACHE_LINE;

/* For bpf_loop(). `remote_task` is the task that is walked, if that is not the current one. */
struct walk_context {
	struct cpu_state *cpu;
	struct task_struct *remote_task;
};

const volatile struct sampler_settings settings;
/* Without initialisers clang lays them out by first use, which differs between our two builds. */
struct control control SEC(".bss") = {};
struct inspection inspection SEC(".bss") = {};
struct runtime_tables runtime_tables SEC(".bss") = {};

/*
 * The verifier's first passes take time for dead code too, and the runtimes are most of the code.
 * So the programs are also compiled without them, for runs that have met none.
 */
static __always_inline __u32 loaded_runtimes(void)
{
	return WITH_RUNTIMES ? settings.runtimes : 0;
}

/* User space sets the sizes that are 1 here. */

/* By state_index(). A per-CPU map's values could not be this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 1);
} buffers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 1);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct file_identity);
	__type(value, struct file_entry);
} files SEC(".maps");

/* Carries no data: it only wakes user space. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} wakeups SEC(".maps");

static __always_inline __u64 *frame_slot(struct cpu_state *cpu, __u64 index)
{
	opaque(index);
	return &cpu->frames[index <= MAX_FRAMES ? index : MAX_FRAMES];
}

static __always_inline __u64 hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}
