/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An interrupted frame on arm64, which may be half built or half gone. Each function sets
 * walk->caller unless the frame is whole.
 */
#pragma once

#include "runtimes/jvm/state.h"

#define JVM_BYTECODE_REGISTER 22
#define JVM_METHOD_REGISTER 12

#define ARM64_RET 0xd65f03c0
#define ARM64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define ARM64_SUB_SP 0xd10003ff
#define ARM64_ADD_SP 0x910003ff
#define ARM64_IMMEDIATE 0x003ffc00

/* So many instructions are read before the interrupted one, and from it on. */
#define JVM_CODE_BEFORE 20
#define JVM_CODE_AFTER 6

static __always_inline void jvm_set_linked_caller(struct cpu_state *cpu, __u64 sp)
{
	jvm_set_caller(cpu, sp, cpu->unwind.fp, jvm_register(cpu, REG_RA));
}

/* Whoever calls an interpreted method leaves its stack pointer in a register. */
static __always_inline __u64 jvm_caller_sp(struct cpu_state *cpu)
{
	return jvm_register(cpu, jvm_process_of(cpu)->layout.version >= 20 ? 19 : 13);
}

/* Sets walk->method where the frame does not hold it: to 0 if it has returned. */
GLOBAL int jvm_top_interpreted(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp, fp = cpu->unwind.fp, link = jvm_register(cpu, REG_RA);

	if (!jvm_is_in(jvm, jvm->method_entries, cpu->unwind.pc)) {
		if (jvm_stack_word(cpu, sp - 16) == fp && jvm_stack_word(cpu, sp - 8) == link &&
		    jvm_stack_word(cpu, sp - 24) - sp < JVM_NEAR_BYTES)
			jvm_set_linked_caller(cpu, jvm_stack_word(cpu, sp - 24));
		else if ((__u32)jvm_read(cpu, cpu->unwind.pc) == ARM64_RET &&
			 !jvm_is_in(jvm, jvm->interpreter, strip_authentication(link)))
			jvm_set_linked_caller(cpu, sp);
		return 0;
	}
	if (!jvm_is_code(jvm, link) || jvm_is_in(jvm, jvm->method_entries, link) ||
	    jvm_caller_sp(cpu) - sp >= 8 * JVM_NEAR_BYTES)
		return 0;
	walk->method = jvm_register(cpu, JVM_METHOD_REGISTER);
	jvm_set_linked_caller(cpu, jvm_caller_sp(cpu));
	/* Its frame may lie above that, in the unused part of an interpreted caller's. */
	if (jvm_stack_word(cpu, fp + 8) == link &&
	    jvm_stack_word(cpu, fp - METHOD_SLOT) == walk->method)
		walk->caller.fp = jvm_stack_word(cpu, fp);
	return 0;
}

static __always_inline __u32 jvm_instruction(struct cpu_state *cpu, __s64 index)
{
	return object_field(cpu, __u32, 4 * (JVM_CODE_BEFORE + index));
}

static __always_inline bool jvm_loads_record(__u32 instruction)
{
	return (instruction & 0xfe407fff) == 0xa8407bfd;
}

/* How far the instruction moves the stack pointer, if it is `operation`. */
static __always_inline __u64 jvm_moves(__u32 instruction, __u32 operation)
{
	return (instruction & ~ARM64_IMMEDIATE) == operation ? (instruction & ARM64_IMMEDIATE) >> 10
							     : 0;
}

GLOBAL int jvm_top_compiled(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp, pc = cpu->unwind.pc;
	volatile __u64 *bytes = &walk->words[1], *has_pushed = &walk->words[2];

	if (!runtime_read_object(cpu, pc - 4 * JVM_CODE_BEFORE,
				 4 * (JVM_CODE_BEFORE + JVM_CODE_AFTER))) {
		jvm_set_caller(cpu, sp, 0, 0);
		return 0;
	}
	*bytes = *has_pushed = 0;
	/* Until the frame is complete, the link register has the return address. */
	if (pc < walk->blob.complete) {
		for (int back = 1; back <= JVM_CODE_BEFORE && pc - 4 * back >= walk->blob.entry;
		     back++) {
			*bytes += jvm_moves(jvm_instruction(cpu, -back), ARM64_SUB_SP);
			*has_pushed += jvm_instruction(cpu, -back) == ARM64_PUSH_RECORD;
		}
		jvm_set_linked_caller(cpu, sp + *bytes + 16 * *has_pushed);
		if (*has_pushed)
			walk->caller.fp = jvm_stack_word(cpu, sp + *bytes);
		return 0;
	}
	if (jvm_instruction(cpu, 0) == ARM64_POP_RECORD) {
		jvm_set_caller(cpu, sp + 16, jvm_stack_word(cpu, sp), jvm_stack_word(cpu, sp + 8));
		return 0;
	}
	/* And so it has again between the load of the frame record and the `ret`. */
	for (int ahead = 0; ahead < JVM_CODE_AFTER; ahead++) {
		__u32 instruction = jvm_instruction(cpu, ahead);

		if (jvm_loads_record(instruction))
			return 0;
		*bytes += jvm_moves(instruction, ARM64_ADD_SP);
		if (instruction == ARM64_RET) {
			jvm_set_linked_caller(cpu, sp + *bytes);
			return 0;
		}
	}
	return 0;
}

/* Stubs have no frame, or keep a frame pointer. */
GLOBAL int jvm_top_stub(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 sp = cpu->unwind.sp, fp = cpu->unwind.fp;

	jvm_set_linked_caller(cpu, sp);
	if (walk->blob.kind == JVM_BLOB_ADAPTERS) {
		if (jvm_caller_sp(cpu) - sp < SMALLEST_PAGE)
			walk->caller.sp = jvm_caller_sp(cpu);
	} else if (fp - sp < SMALLEST_PAGE &&
		   (jvm_stack_word(cpu, fp + 8) == walk->caller.pc ||
		    walk->caller.pc - cpu->unwind.pc + 256 < 512 ||
		    !(jvm_is_code(jvm_process_of(cpu), walk->caller.pc) ||
		      jvm_is_library(jvm_process_of(cpu), walk->caller.pc)))) {
		jvm_set_caller(cpu, fp + 16, jvm_stack_word(cpu, fp), jvm_stack_word(cpu, fp + 8));
	}
	return 0;
}

/* If the code is `ldr x8, [x28, #d]; mov sp, x8`, as a return to frames in the heap starts: d. */
static __always_inline __u32 jvm_barrier_offset(__u64 code)
{
	return (code & ~(__u64)ARM64_IMMEDIATE) == 0x9100011ff9400388
		       ? (code & ARM64_IMMEDIATE) >> 7
		       : 0;
}
