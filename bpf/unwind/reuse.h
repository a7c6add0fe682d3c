/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Most of a stack's callers are those of the sample before. A walk by common rules depends only on
 * the mappings, its first registers and the words that it reads. So one that comes to a frame of
 * the last stack with the same registers compares those words, every one up to the root, and then
 * has the same callers without looking up a mapping or a rule.
 */
#pragma once

#include "unwind/window.h"

#define CALLERS_PER_BATCH 16

#define JIT_BIT(KIND, name) | 1 << RUNTIME_##KIND
#define JIT_KINDS (0 FOR_EACH_JIT(JIT_BIT))

/* A constant to the verifier. */
static __always_inline bool jit_is_loaded(void)
{
	return loaded_runtimes() & JIT_KINDS;
}

/*
 * HotSpot's interpreted frames all have much the same pc. What tells them apart is below their
 * frame pointers: the caller's stack pointer, the method, and the place in it.
 */
#define CALLER_SP_SLOT 8
#define METHOD_SLOT 24
/* For V8's, the bytecode and the offset in it. */
#define V8_SLOT_BYTECODE 32
#define V8_SLOT_OFFSET 40

static __always_inline __u32 interpreted_check(__u64 caller_sp, __u64 method, __u64 bytecode)
{
	return ((caller_sp * 0xd6e8feb86659fd93ULL + method) * 0x9e3779b97f4a7c15ULL + bytecode) *
			       0xd6e8feb86659fd93ULL >>
		       32 |
	       1U << 31;
}

/* A step has no other room for it than above the pc, and in the slot of a register that is lost. */
static __always_inline void set_step_check(struct walk_step *step, __u32 check)
{
	step->pc |= (__u64)(check >> 16) << 48;
	step->rule.bx_slot = check;
}

static __always_inline __u32 step_check(const struct walk_step *step)
{
	return jit_is_loaded() && step->pc >> 63 ? step->pc >> 48 << 16 | (__u16)step->rule.bx_slot
						 : 0;
}

static __always_inline bool passes_check(struct cpu_state *cpu, const struct known_caller *known)
{
	__u64 caller_sp, method, bytecode, offset;

	if (loaded_runtimes() >> RUNTIME_V8 & 1 && cpu->runtime.walk.jit.kind == RUNTIME_V8)
		return !known->check ||
		       (stack_read(&cpu->stack, known->fp - V8_SLOT_OFFSET, &offset) &&
			stack_read(&cpu->stack, known->fp - V8_SLOT_BYTECODE, &bytecode) &&
			interpreted_check(0, bytecode, offset) == known->check);
	return !(loaded_runtimes() >> RUNTIME_JVM & 1) || !known->check ||
	       (stack_read(&cpu->stack, known->fp - cpu->runtime.bytecode_slot, &bytecode) &&
		stack_read(&cpu->stack, known->fp - METHOD_SLOT, &method) &&
		stack_read(&cpu->stack, known->fp - CALLER_SP_SLOT, &caller_sp) &&
		interpreted_check(caller_sp, method, bytecode) == known->check);
}

static __always_inline struct known_caller *known_caller(struct cpu_state *cpu, __u64 index)
{
	return &cpu->last.callers[masked(index, REUSABLE_FRAMES)];
}

static __always_inline __u16 *slot_of_stack_pointer(struct cpu_state *cpu, __u64 sp)
{
	return &cpu->last.by_stack_pointer[masked(sp >> 4, STACK_POINTER_SLOTS)];
}

static __always_inline bool is_known_caller(struct cpu_state *cpu, __u64 pc, __u64 sp)
{
	__u64 index = *slot_of_stack_pointer(cpu, sp);
	const struct known_caller *known = known_caller(cpu, index);

	return known->sp == sp && known->pc == pc && index < cpu->last.reusable;
}

/* Lowers cpu->cursor for as long as the caller before it is still there. */
static long verify_callers(__u32 batch __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;

	for (int i = 0; i < CALLERS_PER_BATCH; i++) {
		__u64 index = *(volatile __u64 *)&cpu->cursor, word;
		const struct known_caller *known = known_caller(cpu, index - 1);

		if (!index ||
		    !stack_read(&cpu->stack,
				known->sp + (ARCH_X86_64 && !jit_is_loaded() ? -8 : known->ra_slot),
				&word) ||
		    strip_authentication(word) - 1 != known->pc)
			return true;
		if (known->fp_slot &&
		    (!stack_read(&cpu->stack, known->sp + known->fp_slot, &word) ||
		     word != known->fp))
			return true;
		if (!passes_check(cpu, known))
			return true;
		cpu->cursor = index - 1;
	}
	return false;
}

/* For a walk that has come to a known caller. Returns whether that ends it. */
GLOBAL int reuse_callers(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct cpu_state *context = cpu;
	struct unwind_state *state = &cpu->unwind;
	__u64 index = *slot_of_stack_pointer(cpu, state->sp), fp = known_caller(cpu, index)->fp;

	if (cpu->depth + index >= cpu->depth_limit) {
		cpu->last.reusable = 0;
		return false;
	}
	if (fp && (unwind_recover(&cpu->stack, &state->fp, &state->fp_at) || state->fp != fp ||
		   !passes_check(cpu, known_caller(cpu, index)))) {
		cpu->last.reusable = index;
		return false;
	}
	cpu->cursor = index;
	bpf_loop(REUSABLE_FRAMES / CALLERS_PER_BATCH, verify_callers, &context, 0);
	if (cpu->cursor) {
		cpu->last.reusable = cpu->cursor;
		return false;
	}
	cpu->reused = index + 1;
	return true;
}

static __always_inline struct walk_step *step_of(struct cpu_state *cpu, __u64 index)
{
	return &cpu->steps[masked(index, REUSABLE_FRAMES)];
}

/* Makes frame `walked` of the walk in hand the known caller `index`. Its own callers are known. */
static __always_inline void add_known_caller(struct cpu_state *cpu, __u64 index, __u64 walked)
{
	const struct walk_step *step = step_of(cpu, walked);
	struct known_caller *known = known_caller(cpu, index),
			    *outer = known_caller(cpu, index - 1);
	__u64 outer_fp = index ? outer->fp : 0;

	opaque(walked);
	if (walked >= MAX_FRAMES)
		return;
	known->check = step_check(step);
	known->pc = known->check ? step->pc % (1ULL << 48) : step->pc;
	known->sp = cpu->stack_pointers[walked];
	known->fp = step->rule.cfa_offset < 0 ? outer->sp + step->rule.cfa_offset
		    : step->rule.fp_slot      ? 0
					      : outer_fp;
	outer->ra_slot = step->rule.ra_slot ?: -8;
	outer->fp_slot = outer_fp ? step->rule.fp_slot : 0;
	cpu->last.hashes[masked(index, REUSABLE_FRAMES)] = cpu->last.hash;
	*slot_of_stack_pointer(cpu, known->sp) = index;
	cpu->last.reusable = index + 1;
}

/* cpu->cursor is how many may become known callers. */
static long remember_frame(__u32 count, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct last_stack *last = &cpu->last;
	__u64 index = cpu->reused + count, walked = cpu->depth - cpu->runtime_depth - 1 - count;
	__u64 frame = *frame_slot(cpu, walked);
	__u64 *slot = &last->frames[masked(index, MAX_USER_FRAMES)];

	if (*slot != frame && last->sent > index)
		last->sent = index;
	*slot = frame;
	last->hash = hash_word(last->hash, frame);
	if (index == last->reusable && index < cpu->cursor && step_of(cpu, walked)->rule.cfa_offset)
		add_known_caller(cpu, index, walked);
	return 0;
}

/* Makes the user frames in hand the last stack. */
GLOBAL int remember_stack(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	struct cpu_state *context = cpu;
	struct last_stack *last = &cpu->last;
	__u64 walked = cpu->depth - cpu->runtime_depth - cpu->first_user;
	const struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	last->reusable = cpu->reused;
	last->depth = cpu->reused + walked;
	last->hash = cpu->reused ? last->hashes[masked(cpu->reused - 1, REUSABLE_FRAMES)]
				 : settings.hash_seed;
	if (last->sent > last->depth)
		last->sent = last->depth;
	/* Without a version no mapping is sure. */
	cpu->cursor = cpu->end == WALK_ROOT && !cpu->by_frame_pointer && space->version
			      ? REUSABLE_FRAMES
			      : 0;
	bpf_loop(walked, remember_frame, &context, 0);
	return 0;
}
