/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An interrupted frame on x86-64, which may be half built or half gone. Each function sets
 * walk->caller unless the frame is whole.
 */
#pragma once

#include "runtimes/jvm/state.h"

#define JVM_BYTECODE_REGISTER 13

#define X86_RAX 0
#define X86_PUSH_RBP 0x55
#define X86_POP_RBP 0x5d
#define X86_RET 0xc3
#define X86_JMP 0xe9
#define X86_SUB_RSP_BYTE 0xec8348
#define X86_SUB_RSP_WORD 0xec8148
#define X86_ADD_RSP_BYTE 0xc48348

/* So much code is read before the instruction, and after it. */
#define JVM_CODE_BEFORE 48
#define JVM_CODE_AFTER 32
#define JVM_STUB_WORDS 12

/* The return address is so many words up the stack, and the frame pointer is still the caller's. */
static __always_inline void jvm_set_near_caller(struct cpu_state *cpu, __u64 words)
{
	__u64 at = cpu->unwind.sp + 8 * words;

	jvm_set_caller(cpu, at + 8, cpu->unwind.fp, jvm_stack_word(cpu, at));
}

/*
 * A method's entry has it in rbx, and its caller's stack pointer in r13. Its exit has that in rbx,
 * and the return address in r13, which otherwise points at a bytecode. Sets walk->method where the
 * frame does not hold it: to 0 if it has returned.
 */
GLOBAL int jvm_top_interpreted(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp, fp = cpu->unwind.fp;
	__u64 rbx = jvm_register(cpu, REG_BX), r13 = jvm_register(cpu, 13);

	if (!jvm_is_in(jvm, jvm->method_entries, cpu->unwind.pc)) {
		if (rbx - sp >= JVM_NEAR_BYTES)
			return 0;
		if (jvm_is_code(jvm, r13))
			jvm_set_caller(cpu, rbx, fp, r13);
		else if (jvm_stack_word(cpu, sp - 8) == fp && jvm_stack_word(cpu, sp - 16) == rbx)
			jvm_set_caller(cpu, rbx, fp, jvm_stack_word(cpu, sp));
		return 0;
	}
	if (r13 - sp >= 8 * JVM_NEAR_BYTES) {
		if (fp - sp >= jvm->layout.bytecode_slot)
			return 0;
		r13 = jvm_stack_word(cpu, fp - CALLER_SP_SLOT);
		if (fp - sp >= METHOD_SLOT)
			rbx = jvm_stack_word(cpu, fp - METHOD_SLOT);
	}
	walk->method = rbx;
	if (fp >= sp && fp < r13 && fp - sp < jvm->layout.bytecode_slot) {
		jvm_set_caller(cpu, r13, jvm_stack_word(cpu, fp), jvm_stack_word(cpu, fp + 8));
		return 0;
	}
	/* The return address is in rax while the locals are pushed. */
	jvm_set_near_caller(cpu, jvm_stack_word(cpu, sp) == fp && fp);
	if (!jvm_is_code(jvm, walk->caller.pc))
		walk->caller.pc = jvm_register(cpu, X86_RAX);
	walk->caller.sp = r13;
	return 0;
}

static __always_inline __u64 jvm_code_at(struct cpu_state *cpu, __u64 offset)
{
	return object_field(cpu, __u64, JVM_CODE_BEFORE + offset);
}

/* The length of an instruction that may stand between a frame's end and its `ret`, or 0. */
static __always_inline __u64 jvm_poll_length(__u64 code)
{
	switch (code & 0xffff) {
	case 0x0585: /* test [rip + d], eax */
	case 0x870f: /* ja */
	case 0x850f: /* jne */
		return 6;
	case 0xba49: /* mov r10, address */
		return 10;
	case 0x8541: /* test [r10], eax */
		return 3;
	case 0x8b4d: /* mov r10, [r15 + d] */
	case 0x3b49: /* cmp rsp, [r15 + d] */
		return code & 0x800000 ? 7 : 4;
	case 0x8349: /* cmp [r15 + 8], 0 */
		return 5;
	case 0x8149:
		return 8;
	default:
		return 0;
	}
}

/* Whether the instruction before pc, and not before `entry`, has made room for the frame. */
GLOBAL int jvm_has_made_room(struct cpu_state *cpu, __u64 bytes, __u64 since_entry)
{
	if (!jvm_is_loaded(cpu))
		return false;

	for (__u64 back = 4; back <= JVM_CODE_BEFORE && back <= since_entry; back++) {
		__u64 code = jvm_code_at(cpu, -back);

		if ((__u32)code == (X86_SUB_RSP_BYTE | bytes << 24) ||
		    code << 8 == (X86_SUB_RSP_WORD | bytes << 24) << 8)
			return true;
	}
	return false;
}

/* A prologue pushes rbp and then makes room, or makes room and then stores rbp. */
static __always_inline void jvm_top_in_prologue(struct cpu_state *cpu)
{
	const struct jvm_blob *blob = &jvm_walk_of(cpu)->blob;
	__u64 since_entry = cpu->unwind.pc > blob->entry ? cpu->unwind.pc - blob->entry : 0;
	__u64 before = jvm_code_at(cpu, -8);

	if (jvm_has_made_room(cpu, blob->frame_bytes - 16, since_entry))
		return;
	if (jvm_has_made_room(cpu, blob->frame_bytes - 8, since_entry))
		jvm_set_near_caller(cpu, blob->frame_bytes / 8 - 1);
	else if (since_entry >= 4 && (before >> 32 == 0xec8b4855 || before >> 32 == 0xe5894855))
		jvm_set_caller(cpu, cpu->unwind.sp + 16, jvm_stack_word(cpu, cpu->unwind.sp),
			       jvm_stack_word(cpu, cpu->unwind.sp + 8));
	else
		jvm_set_near_caller(cpu,
				    since_entry && before >> 56 == X86_PUSH_RBP &&
					    jvm_stack_word(cpu, cpu->unwind.sp) == cpu->unwind.fp);
}

GLOBAL int jvm_top_compiled(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp;

	if (!runtime_read_object(cpu, cpu->unwind.pc - JVM_CODE_BEFORE,
				 JVM_CODE_BEFORE + JVM_CODE_AFTER)) {
		jvm_set_caller(cpu, sp, 0, 0);
		return 0;
	}
	if (cpu->unwind.pc < walk->blob.complete) {
		jvm_top_in_prologue(cpu);
		return 0;
	}
	if ((__u8)jvm_code_at(cpu, 0) == X86_POP_RBP) {
		jvm_set_caller(cpu, sp + 16, jvm_stack_word(cpu, sp), jvm_stack_word(cpu, sp + 8));
		return 0;
	}

	/* An exception is passed on by a jump. */
	bool has_left = (jvm_code_at(cpu, -5) & 0xffff00ffffff) ==
			((__u64)X86_JMP << 40 | (__u64)X86_POP_RBP << 32 | X86_ADD_RSP_BYTE);
	volatile __u64 *ahead = &walk->words[1];

	*ahead = 0;
	for (int i = 0; i < 2; i++)
		*ahead += jvm_poll_length(jvm_code_at(cpu, *ahead));
	if (has_left || (__u8)jvm_code_at(cpu, *ahead) == X86_RET)
		jvm_set_near_caller(cpu, 0);
	return 0;
}

/* Stubs have no frame, push a few registers, or keep a frame pointer. */
GLOBAL int jvm_top_stub(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp, fp = cpu->unwind.fp;

	jvm_set_near_caller(cpu, 0);
	if (walk->blob.kind == JVM_BLOB_ADAPTERS) {
		/* It moves the return address through rax, and leaves its caller's stack in r13. */
		if (!jvm_is_code(jvm, walk->caller.pc))
			walk->caller.pc = jvm_register(cpu, X86_RAX);
		if (walk->caller.pc == jvm_register(cpu, X86_RAX) &&
		    jvm_register(cpu, 13) - sp < SMALLEST_PAGE)
			walk->caller.sp = jvm_register(cpu, 13);
		return 0;
	}
	if (jvm_is_code(jvm, walk->caller.pc) &&
	    !(walk->blob.frame_bytes && fp - sp < walk->blob.frame_bytes))
		return 0;
	/* The JVM's own code calls some leaves. */
	if (jvm_is_library(jvm, walk->caller.pc) && fp != sp)
		return 0;
	/* A frame pointer of its own, and not that of an interpreted frame further out. */
	if (fp - sp < SMALLEST_PAGE &&
	    (fp == sp || jvm_stack_word(cpu, fp - CALLER_SP_SLOT) - fp >= JVM_NEAR_BYTES) &&
	    (jvm_is_code(jvm, jvm_stack_word(cpu, fp + 8)) ||
	     jvm_is_library(jvm, jvm_stack_word(cpu, fp + 8)))) {
		jvm_set_caller(cpu, fp + 16, jvm_stack_word(cpu, fp), jvm_stack_word(cpu, fp + 8));
		return 0;
	}
	for (int words = 1; words < JVM_STUB_WORDS && !jvm_is_code(jvm, walk->caller.pc); words++)
		jvm_set_near_caller(cpu, words);
	return 0;
}

/* If the code is `mov rsp, [r15 + d]`, as a return to frames in the heap starts: d. Otherwise 0. */
static __always_inline __u32 jvm_barrier_offset(__u64 code)
{
	return (code & 0xffffff) == 0xa78b49 ? code >> 24 : 0;
}
