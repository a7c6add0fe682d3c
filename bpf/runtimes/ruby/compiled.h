/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * YJIT keeps Ruby's control frames, so they name its code. On x86-64 it has no frame pointer: all
 * of it runs in the one frame that its entry made, by saving r13, r12 and rbx.
 */
#pragma once

#include "runtimes/interpreter.h"

#define YJIT_FRAME_BYTES 32
/* Around some calls it pushes registers, which hold values and never a return address. */
#define YJIT_MAX_PUSHED_WORDS 12
/* call *%reg */
#define INDIRECT_CALL 0xd0ff
#define INDIRECT_CALL_MASK 0xf8ff
#define ZJIT_MAX_FRAME_BYTES 4096

/* ZJIT keeps a frame pointer. Its methods return to its own code, in the end to a trampoline. */
static __always_inline bool is_zjit_frame(struct cpu_state *cpu)
{
	struct unwind_state *state = &cpu->unwind;
	__u64 caller;

	if (!state->interrupted && *frame_slot(cpu, cpu->depth - 1) & FRAME_ANONYMOUS)
		return true;
	return !unwind_recover(&cpu->stack, &state->fp, &state->fp_at) &&
	       state->fp - state->sp < ZJIT_MAX_FRAME_BYTES &&
	       stack_read(&cpu->stack, state->fp + 8, &caller) &&
	       caller - cpu->mapping.start < cpu->mapping.end - cpu->mapping.start;
}

/* Whether Ruby may have entered compiled code here. This also binds a process to its runtime. */
static __always_inline bool returns_to_ruby(struct cpu_state *cpu, __u64 address)
{
	const struct runtime_binding *bound = &cpu->spaces[masked(cpu->space, SPACES)].runtime;

	return !find_mapping(cpu, address) && bound->kind == RUNTIME_RUBY &&
	       bound->loop - cpu->mapping.start < cpu->mapping.end - cpu->mapping.start &&
	       runtime_read_object(cpu, address - 2, 2) &&
	       (object_field(cpu, __u16, 0) & INDIRECT_CALL_MASK) == INDIRECT_CALL;
}

GLOBAL int ruby_pass_compiled(struct cpu_state *cpu)
{
	if (!cpu || !walker_is_loaded(RUNTIME_RUBY) || !ARCH_X86_64 || is_zjit_frame(cpu))
		return false;

	struct unwind_state *state = &cpu->unwind;
	/* The frame's end. It is not on our stack, which finding a mapping all but fills. */
	volatile __u64 *end = &cpu->cursor;
	__u64 caller;

	*end = (state->sp + YJIT_FRAME_BYTES + 15) & -16;
	for (int tries = 0;; tries++) {
		if (tries > YJIT_MAX_PUSHED_WORDS / 2 ||
		    !stack_read(&cpu->stack, *end - 8, &caller))
			return false;
		if (returns_to_ruby(cpu, caller))
			break;
		*end += 16;
	}
	if (cpu->depth == cpu->first_user && !frame_is_kernel(cpu->key.sampled))
		cpu->key.sampled = caller - 1 + cpu->mapping.bias;
	/* The frame before must not be reused as a direct callee of the next. */
	step_of(cpu, cpu->depth - 1)->rule.cfa_offset = 0;
	state->bx_at = *end - YJIT_FRAME_BYTES;
	unwind_enter_caller(state, *end, caller);
	return true;
}
