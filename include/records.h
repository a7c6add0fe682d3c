/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the BPF programs leave for user space. Each of the two buffers is a pool of blocks. A CPU
 * claims blocks and fills them with records; a zero size means that the rest of a block is unused.
 */
#pragma once

#include "frame.h"
#include "label_records.h"
#include "runtime.h"
#include "unwind_rule.h"

#define MAX_EVENTS 16

#define BLOCK_BYTES 8192
/* Unused room after the pool, so that the verifier can see that any write fits. */
#define BUFFER_SLACK 65536

enum record_type {
	RECORD_COUNT = 1,
	RECORD_FILE,
	RECORD_SNAPSHOT,
	RECORD_CHUNK,
	RECORD_CODE,
	RECORD_LABELS,
};

struct record {
	__u32 size; /* a multiple of 8 */
	__u32 type;
};

/* Who ran, and where. */
struct task_identity {
	__u64 cgroup;
	__u32 pid, tid; /* in our pid namespace; 0 outside it */
	char comm[16];
};

/* Slices of time, from control.time_origin_ns. Their numbers wrap. */
struct slice_span {
	__u32 first, length;
};

/* All that tells samples apart, beside their stacks. */
struct sample_context {
	__u64 sampled; /* the instruction: the innermost frame, except under precise_ip */
	struct task_identity task;
	__u16 event, cpu;
	__u32 labels; /* where in the buffer they start, after their record's header; or 0 */
	struct slice_span span;
};
_Static_assert(sizeof(struct sample_context) == 56, "implicit padding");

/*
 * The samples with one context and stack. Several records may have the same: they add up.
 *
 * The words are kernel frames, innermost first; user frames, outermost first; and a runtime's
 * words. The first `shared_depth` user frames are left out: they are those of the writer's record
 * before.
 */
struct count_record {
	struct record header;
	struct sample_context context;
	__u64 count, period;
	__u32 writer; /* by state_index() */
	__u16 kernel_depth, user_depth, runtime_depth;
	__u16 shared_depth;
	__u8 end;	 /* enum walk_end */
	__u8 kernel_cut; /* the kernel's frames reached its limit */
	__u8 reserved[2];
	__u64 words[];
};
_Static_assert(sizeof(struct count_record) == 96, "implicit padding");

/* Inode numbers are reused and files are overwritten, so it takes all of this to name a file. */
struct file_identity {
	__u64 inode, size;
	__u64 mtime_ns, ctime_ns;
	__u32 device, generation;
	__u64 member; /* in an archive: one more than the offset at which code is mapped */
};
_Static_assert(sizeof(struct file_identity) == 48, "implicit padding");

struct file_entry {
	/*
	 * The low half is the file's number and the high half its file_check(). The kernel reuses a
	 * replaced entry's memory at once, even while a program still holds a pointer to it.
	 */
	__u64 checked_number;
	__u32 acknowledged;
	__u32 is_archive; /* so each mapping of it has an entry of its own */
	__u64 last_reporter;
	struct runtime_binding runtime;
};

SHARED_INLINE __u64 file_check(const struct file_identity *file)
{
	return (file->inode + file->ctime_ns + file->device + file->member) *
		       0x9e3779b97f4a7c15ULL >>
	       32 << 32;
}

#define FILE_PATH_BYTES 4096

/* Every buffer that uses a file which user space has not acknowledged has one of these. */
struct file_record {
	struct record header;
	struct file_identity identity;
	__u64 start, end, offset; /* of the task's mapping */
	__u32 number, tid;
	__u32 path_bytes;
	__u32 bytes_below_root; /* the part of the path that lies inside the task's root directory
				 */
				/* Then the path: NUL-terminated components, from the file up. */
};
_Static_assert(sizeof(struct file_record) == 96, "implicit padding");

#define SNAPSHOT_MAPPINGS 64
#define SNAPSHOT_STACK_BYTES (128 * 1024)

struct stack_span {
	__u64 start, size;
};

/* A sample that met code without rules. It needs nothing from its process, which may have gone. */
struct snapshot_record {
	struct record header;
	struct sample_context context;
	__u64 period;
	struct unwind_state state;
	struct stack_span stack;
	struct stack_span interrupted; /* if `stack` is an alternate signal stack */
	__u32 depth;	  /* of the words so far: frames up to the one without a rule, and an
			     interpreter's */
	__u32 user_depth; /* the user frames before that one */
	__u16 kernel_cut;
	__u16 is_scanned; /* else `mappings` has only those that earlier samples met */
	__u32 mapping_count;
	/* Code from a JIT that runs in the frame of the native code at `compiled_pc`. */
	struct stack_span compiled;
	__u64 compiled_pc;
	struct code_mapping mappings[SNAPSHOT_MAPPINGS];
	__u64 words[]; /* the frames so far, then the copies of both spans */
};

/* Asks for the rules of a chunk, where there was no room for a snapshot. */
struct chunk_record {
	struct record header;
	__u64 frame;
};

/* Finds a record in the buffer. A collision only costs a second record for the same thing. */
struct cached_record {
	__u64 id;
	__u64 position;
};

/* Samples that could not have a CPU's state, and so are in none of its counters. */
enum drop_kind {
	DROP_UNKNOWN_CPU,  /* it was added to the machine after we started */
	DROP_NESTED,	   /* it interrupted more samples than there are levels for */
	DROP_SKID,	   /* its interrupt came at the privilege level that is excluded */
	DROP_FLUSH_FAILED, /* stands for all the open off-CPU intervals that could not be counted */
	DROP_TABLE_FULL,   /* of open calls, or of live blocks */
	DROP_NO_RETURN,	   /* a timed call was not seen to end */
	DROP_KINDS,
};

/* One event on one CPU during one generation. */
struct event_counters {
	__u64 period_seen; /* before filtering */
	__u64 idle_period; /* the part of it that was left out as idle */
	__u64 blocked_ns;  /* the weight of the off-CPU samples taken */
	__u64 taken;
	__u64 lost; /* to a full buffer */
	__u64 first_time_ns, last_time_ns;
};

/* The start of each CPU's state. */
struct cpu_counters {
	/* Odd while a program runs. User space waits on it after it has changed the generation. */
	__u64 sequence;
	/* User space sets these two. */
	__u32 index;	    /* by state_index() */
	__u32 not_a_target; /* under -C */
	struct event_counters events[MAX_EVENTS][2];
};
