/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How to get from a frame to its caller, and the ways in which a walk can end. */
#pragma once

#include "arch.h"

/* The CFA is the stack pointer as it was before the call. */
enum rule_kind {
	/* The common cases, which have no flags. */
	RULE_SP, /* CFA = SP + cfa_offset */
	RULE_FP, /* CFA = FP + cfa_offset */

	RULE_NONE,	    /* no unwind data, and no sign of a frame pointer */
	RULE_UNSUPPORTED,   /* unwind data that we cannot follow */
	RULE_REGISTER,	    /* CFA = base + cfa_offset */
	RULE_DEREFERENCE,   /* CFA = *(base + cfa_offset [+ 8 * index]) + addend */
	RULE_TWO_LOADS,	    /* CFA = *(*(base + cfa_offset) + 8 * index) + addend */
	RULE_PLT,	    /* CFA = SP + 8, and 8 more from byte `addend` of the 16-byte stub on */
	RULE_SIGNAL,	    /* the kernel saved the registers here; `addend` moves the frame */
	RULE_FRAME_POINTER, /* no unwind data, in code that keeps frame pointers */
	RULE_CLONE, /* just after the system call: as RULE_REGISTER, but the child has no caller */
	RULE_END,   /* the outermost frame */
};

enum rule_flag {
	RULE_RA_IN_REGISTER = 1 << 0, /* ra_slot is a register's number */
	RULE_FP_FROM_FP = 1 << 1,     /* fp_slot counts from FP, as in realigned frames */
	RULE_BX_FROM_FP = 1 << 2,
	RULE_FP_LOST = 1 << 3,
	RULE_BX_LOST = 1 << 4,
	RULE_INDEXED = 1 << 5,
	RULE_SWITCHES_STACK = 1 << 6, /* the caller may be on any stack */
	/* The callee changes no register that this rule needs, so the interrupted frame's serve. */
	RULE_REGISTERS_SURVIVE = 1 << 7,
};

/*
 * Slots are in words from the CFA; 0 means that the register is unchanged. BX is followed beside FP
 * because the dynamic loader's lazy binding keeps its frame's address there.
 */
struct unwind_rule {
	__s32 cfa_offset;
	__s16 ra_slot, fp_slot, bx_slot;
	__s16 addend;
	__u8 kind, flags;
	__u8 base, index;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "implicit padding");

enum walk_end {
	WALK_GOES_ON,

	WALK_ROOT,
	WALK_FRAME_POINTER_END,
	WALK_KERNEL_ONLY,
	WALK_NO_CALL_GRAPH,

	WALK_FIRST_TRUNCATED,
	WALK_MAX_STACK = WALK_FIRST_TRUNCATED,
	WALK_KERNEL_MAX_STACK,
	WALK_NO_UNWIND_DATA,
	WALK_UNSUPPORTED_RULE,
	WALK_UNREADABLE_STACK,
	WALK_BAD_RETURN_ADDRESS,
	WALK_BAD_FRAME_POINTER,
	WALK_BAD_STACK_POINTER,
	WALK_RULES_NOT_LOADED,
	WALK_STACK_COPY_ENDED,
	WALK_TOO_MANY_FILES,
	WALK_32_BIT,
	WALK_UNSAFE_KERNEL,
	WALK_KERNEL_ENTRY,
	WALK_STACK_UNAVAILABLE,
	WALK_INTERPRETER_CUT,

	WALK_END_COUNT,
};

/* In `fp_at` or `bx_at`: the register's value cannot be had. */
#define REGISTER_LOST 1

struct unwind_state {
	__u64 pc; /* an interrupted instruction, or the last byte of a call */
	__u64 sp;
	/* Few frames need these, so a walk only notes where they were saved, and reads them late.
	 */
	__u64 fp, fp_at;
	__u64 bx, bx_at;
	__u64 initial_sp;     /* the process's, which ld.so's entry code runs on */
	__u64 signal_context; /* where an interrupted frame's registers are; 0: in `saved` */
	__u8 interrupted;     /* every register is known, not just those that calls preserve */
	__u8 sp_unknown;      /* on arm64 a frame pointer does not tell where its frame ends */
	__u8 stack_switches;
	__u8 reserved[5];
	__u64 saved[SAVED_WORDS];
};
