/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A JIT keeps its frames on the machine's stack, so its walker takes steps of the native walk. */
#pragma once

#include "unwind/reuse.h"

/* From NAME_unwind(), which has then changed nothing. */
#define WALK_NOT_JIT WALK_END_COUNT

#define DECLARE_JIT(KIND, name)                          \
	GLOBAL int name##_enter(struct cpu_state *cpu);  \
	GLOBAL int name##_unwind(struct cpu_state *cpu); \
	GLOBAL int name##_rescue(struct cpu_state *cpu);
FOR_EACH_JIT(DECLARE_JIT)

#define JIT_IS(KIND) \
	(loaded_runtimes() >> RUNTIME_##KIND & 1 && cpu->runtime.walk.jit.kind == RUNTIME_##KIND)
#define ENTER_JIT(KIND, name)                                             \
	if (loaded_runtimes() >> RUNTIME_##KIND & 1 && name##_enter(cpu)) \
		state->walk.jit.kind = RUNTIME_##KIND;
#define UNWIND_JIT(KIND, name) JIT_IS(KIND) ? name##_unwind(cpu):
#define RESCUE_JIT(KIND, name) JIT_IS(KIND) ? name##_rescue(cpu):

static __always_inline bool has_jit(const struct cpu_state *cpu)
{
	return jit_is_loaded() && cpu->runtime.walk.jit.kind;
}

/* `word` is a code word or a native frame, and `sp` that frame's. It has no step yet. */
static __always_inline enum walk_end jit_push_frame(struct cpu_state *cpu, __u64 word, __u64 sp)
{
	__u64 depth = cpu->depth;

	if (depth >= cpu->depth_limit)
		return WALK_MAX_STACK;
	if (depth == cpu->first_user && !frame_is_kernel(cpu->key.sampled))
		cpu->key.sampled = word;
	opaque(depth);
	if (depth >= MAX_FRAMES)
		return WALK_MAX_STACK;
	cpu->frames[depth] = word;
	cpu->stack_pointers[depth] = sp;
	step_of(cpu, depth)->rule.cfa_offset = 0;
	cpu->depth = depth + 1;
	return WALK_GOES_ON;
}

/* Frames that were given steps are known callers only for as long as the guard stays the same. */
static __always_inline void jit_guard_callers(struct cpu_state *cpu, __u64 guard)
{
	if (cpu->runtime.callers_guard != guard)
		cpu->last.reusable = 0;
	cpu->runtime.callers_guard = guard;
}

/* The walk goes on at a caller of JIT code, which preserves no register but these. */
static __always_inline void jit_enter_caller(struct cpu_state *cpu, __u64 sp, __u64 fp,
					     __u64 return_address)
{
	unwind_enter_caller(&cpu->unwind, sp, return_address);
	cpu->unwind.fp = fp;
	cpu->unwind.fp_at = 0;
	cpu->unwind.bx_at = REGISTER_LOST;
	cpu->unwind.sp_unknown = false;
}

static __always_inline void copy_registers(void *to, const void *from)
{
	__builtin_memcpy(__builtin_assume_aligned(to, 8), __builtin_assume_aligned(from, 8),
			 UNWIND_REGISTER_BYTES);
}

/* Before a walk. Returns whether the process has a JIT. */
GLOBAL int enter_jit(struct cpu_state *cpu)
{
	if (!cpu || !jit_is_loaded())
		return false;

	struct runtime_state *state = &cpu->runtime;
	const struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	/* Earlier walkers took its frames for native ones. */
	if (state->loaded != loaded_runtimes())
		cpu->last.reusable = 0;
	state->loaded = loaded_runtimes();
	state->walk.jit.kind = state->walk.jit.gap = state->walk.jit.goes_on = 0;
	state->binding = space->runtime;
	state->code_seed = hash_word(hash_word(settings.hash_seed, cpu->generation),
				     space->start_time + space->exec_id);
	if (cpu->by_frame_pointer)
		return false;
	FOR_EACH_JIT(ENTER_JIT)
	return state->walk.jit.kind;
}

static __always_inline enum walk_end unwind_jit(struct cpu_state *cpu)
{
	enum walk_end end = FOR_EACH_JIT(UNWIND_JIT) WALK_NOT_JIT;

	cpu->runtime.walk.jit.goes_on = end == WALK_GOES_ON;
	return end;
}

/* A walk that has only now met the runtime's file may have passed some of its frames. */
static __always_inline void restart_for_new_jit(struct cpu_state *cpu)
{
	if (cpu->spaces[masked(cpu->space, SPACES)].runtime.kind == cpu->runtime.binding.kind ||
	    !enter_jit(cpu))
		return;
	unwind_start(&cpu->unwind, cpu->unwind.initial_sp);
	cpu->depth = cpu->first_user;
	cpu->reused = cpu->last.reusable = 0;
	cpu->end = WALK_GOES_ON;
}

/*
 * Where native code cannot be walked, or only by user space, the runtime may know its next frame.
 * The walk goes on from there, after a gap. User space can fill only the first.
 */
static __always_inline void leave_gap(struct cpu_state *cpu)
{
	struct jit_walk *jit = &cpu->runtime.walk.jit;

	if (cpu->end <= WALK_MAX_STACK || cpu->depth == cpu->first_user ||
	    cpu->depth + 2 >= cpu->depth_limit || cpu->depth + 2 >= MAX_FRAMES)
		return;
	/* Such a thread is walked again once the rules are there. */
	if (cpu->end == WALK_RULES_NOT_LOADED && cpu->stack.is_remote && !control.flush_is_last)
		return;
	if (!jit->gap)
		copy_registers(jit->registers, &cpu->unwind);
	if (!(FOR_EACH_JIT(RESCUE_JIT) false)) {
		copy_registers(&cpu->unwind, jit->registers);
		return;
	}
	if (jit->gap) {
		jit->later_end = cpu->end;
		*frame_slot(cpu, cpu->depth++) = FRAME_TRUNCATED;
	} else {
		jit->gap = cpu->depth;
		jit->gap_end = cpu->end;
		jit->later_end = WALK_GOES_ON;
		*frame_slot(cpu, cpu->depth++) = gap_word(cpu->unwind.sp, WALK_GOES_ON);
	}
	cpu->last.reusable = 0;
	cpu->end = WALK_GOES_ON;
}

/* The native walk ends at the gap, and what follows becomes the runtime's words. */
static __always_inline void return_to_gap(struct cpu_state *cpu)
{
	const struct jit_walk *jit = &cpu->runtime.walk.jit;

	if (!has_jit(cpu) || !jit->gap)
		return;
	*frame_slot(cpu, jit->gap) |= gap_word(0, jit->later_end ?: cpu->end);
	cpu->runtime_depth = cpu->depth - jit->gap;
	cpu->end = jit->gap_end;
	copy_registers(&cpu->unwind, jit->registers);
}
