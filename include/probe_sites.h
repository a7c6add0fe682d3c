/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a probe is for, and what its program reads. One program serves all probes of a type. */
#pragma once

#include "records.h"

enum probe_role {
	ROLE_COUNT,
	ROLE_CALL,
	ROLE_RETURN,

	/* The entries of an allocator's functions, by what their arguments mean. */
	ROLE_MALLOC,
	ROLE_CALLOC,
	ROLE_MEMALIGN,
	ROLE_POSIX_MEMALIGN,
	ROLE_REALLOC,
	ROLE_REALLOCARRAY,
	ROLE_MMAP,
	ROLE_MREMAP,
	ROLE_FREE,
	ROLE_ALLOCATOR_RETURN,

	/* The preloaded library's reports. */
	ROLE_REPORT_ALLOCATED,
	ROLE_REPORT_KEPT,
};

enum probe_flag {
	PROBE_IN_GO = 1 << 0,
	PROBE_IS_LOOP_HEAD = 1 << 1, /* the function jumps back to its own entry */
	PROBE_AFTER_RETURN = 1 << 2, /* the kernel's return probe, not one on an instruction */
	PROBE_HAS_RETURN_PROBE = 1 << 3,
};

union probe_cookie {
	__u64 word;
	struct {
		__u8 event, role, flags;
		__u8 arguments; /* in probe_tables */
		__u32 reserved;
	};
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_FIELD,	  /* of the context: a tracepoint's record, or the registers */
	OPERAND_MEMORY,	  /* at such a field plus `value`, in the program */
	OPERAND_CONSTANT, /* `value` */
	OPERAND_ARGUMENT, /* the probe's argument number `offset`, from 0 */
	OPERAND_TID,
	OPERAND_CPU,
	/* Texts. */
	OPERAND_COMM,
	OPERAND_ARRAY,	 /* `size` characters of the record */
	OPERAND_LOCATED, /* the record's field says where in it they are */
};

struct operand {
	__s64 value;
	__u16 offset, size;
	__u8 kind, is_signed;
	__u8 reserved[2];
};

enum comparison {
	COMPARE_EQUAL,
	COMPARE_LESS,
	COMPARE_GREATER,
	COMPARE_ANY_BIT,
	COMPARE_TEXT, /* a number is then a text's address */
	COMPARE_GLOB,
};

#define MAX_FILTER_TESTS 32
#define FILTER_PATTERN_BYTES 128
#define FILTER_TEXT_BYTES 256
#define FILTER_ACCEPTS 0xfe
#define FILTER_REJECTS 0xff

struct filter_test {
	struct operand operand;
	__u64 number;
	__u8 comparison;
	__u8 next[2]; /* by the outcome: a later test, or a verdict */
	__u8 reserved[5];
	char pattern[FILTER_PATTERN_BYTES];
};

struct hit_rules {
	struct operand weight;
	__u64 test_count;
	struct filter_test tests[MAX_FILTER_TESTS];
};

#define MAX_PROBE_ARGUMENTS 16
#define MAX_ARGUMENT_LISTS 256

struct argument_list {
	struct operand arguments[MAX_PROBE_ARGUMENTS];
};

struct probe_tables {
	struct hit_rules rules[MAX_EVENTS];
	struct argument_list lists[MAX_ARGUMENT_LISTS];
};

/* A call that is being timed. */
struct call_key {
	__u64 owner; /* a thread or a goroutine */
	__u64 place; /* on its stack */
	__u32 pid, event;
};

struct open_call {
	__u64 start_ns;
	__u64 counted_ns; /* the owner's, as the call began */
	__u64 entry, return_address;
};

/* A sampled block that has not been freed. */
struct block_key {
	__u64 address;
	__u32 pid;
	__u32 image; /* tells apart the programs that have had the pid */
};

struct live_block {
	__u64 site; /* as in the label of its sample */
	__u64 weight;
};

#if ARCH_X86_64
#define SAVED_RESULT 10
#define SAVED_GOROUTINE 1
#else
#define SAVED_RESULT 0
#define SAVED_GOROUTINE REG_GOROUTINE
#endif

#define REGISTER_ARGUMENTS (ARCH_X86_64 ? 6 : 8)

/* The word of the saved registers that holds an argument of a C function, counted from 0. */
SHARED_INLINE __u32 saved_argument(__u32 index)
{
	return ARCH_X86_64 ? 0x89bcde >> 4 * index & 15 : index;
}
