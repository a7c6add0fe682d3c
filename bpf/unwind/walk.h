/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walking the user stack. */
#pragma once

#include "unwind/compiled.h"
#include "unwind/jit.h"
#include "unwind/mappings.h"

#define FRAMES_PER_BATCH 8

static __always_inline enum walk_end push_frame(struct cpu_state *cpu, __u64 *frame)
{
	if (__builtin_expect((cpu->unwind.pc + 1) % SMALLEST_PAGE == 0, 0))
		pass_return_probe(cpu);

	__u64 pc = cpu->unwind.pc, depth = cpu->depth;

	if (__builtin_expect(pc < cpu->mapping.start || pc >= cpu->mapping.end, 0)) {
		enum walk_end end = find_mapping(cpu, pc);

		if (end)
			return end;
	}
	opaque(depth);
	if (depth >= MAX_FRAMES || depth >= cpu->depth_limit)
		return WALK_MAX_STACK;
	cpu->frames[depth] = *frame = pc + cpu->mapping.bias;
	cpu->stack_pointers[depth] = cpu->unwind.sp;
	cpu->depth = depth + 1;
	return WALK_GOES_ON;
}

static __always_inline struct cached_rule *cached_rule_of(struct cpu_state *cpu, __u64 frame)
{
	return &cpu->rules[frame * 0x9e3779b97f4a7c15ULL >> (64 - RULE_CACHE_BITS)];
}

static __always_inline bool fits_cache(__s16 slot)
{
	return (__u16)-slot < 4096;
}

/* Notes how the last frame's rule will lead to its caller, for the next samples. */
GLOBAL int note_rule(struct cpu_state *cpu, const struct unwind_rule *rule, __u64 frame)
{
	if (!cpu || !rule)
		return 0;

	struct walk_step *step = step_of(cpu, cpu->depth - 1);

	*step = (struct walk_step){ .pc = cpu->unwind.pc };
	/* Calls come again, but a large program is seldom interrupted twice at one instruction. */
	if (cpu->unwind.interrupted || (ARCH_ARM64 && cpu->unwind.sp_unknown))
		return 0;
	/* A JIT's walker may know the code by the next sample. */
	if (jit_is_loaded() && frame & FRAME_ANONYMOUS)
		return 0;
	if (rule->kind == RULE_END) {
		step->rule.cfa_offset = 1;
	} else if (ARCH_X86_64 && rule->kind == RULE_FRAME_POINTER && !rule->flags &&
		   !unwind_at_process_entry(&cpu->unwind)) {
		step->rule = (struct common_rule){ .cfa_offset = -16, .fp_slot = -16 };
	} else if (rule->kind <= RULE_FP && (__u32)rule->cfa_offset - 1 < 32767 &&
		   fits_cache(rule->ra_slot) && fits_cache(rule->fp_slot) &&
		   fits_cache(rule->bx_slot)) {
		step->rule = (struct common_rule){
			.cfa_offset = rule->kind == RULE_FP ? -rule->cfa_offset : rule->cfa_offset,
			.ra_slot = 8 * rule->ra_slot,
			.fp_slot = 8 * rule->fp_slot,
			.bx_slot = 8 * rule->bx_slot,
		};
		*cached_rule_of(cpu, frame) = (struct cached_rule){ frame, step->rule };
	}
	return 0;
}

GLOBAL int step_by_rule(struct cpu_state *cpu, const struct unwind_rule *rule)
{
	if (!cpu || !rule)
		return WALK_UNSUPPORTED_RULE;

	__u64 *frame = frame_slot(cpu, cpu->depth - 1);

	*frame = unwind_frame_of(rule, &cpu->unwind, *frame);
	return unwind_step(rule, &cpu->unwind, &cpu->stack);
}

/* Copies the rule. Returns false if it is not loaded. */
GLOBAL int fetch_rule(struct unwind_rule *copy, __u64 frame)
{
	__u32 zero = 0;
	const struct unwind_table *table = bpf_map_lookup_elem(&rules, &zero);
	const struct unwind_rule *rule =
		table ? unwind_table_find(table, settings.row_mask, frame) : NULL;

	if (!rule || !copy)
		return false;
	*copy = *rule;
	return true;
}

/* Any frame. */
GLOBAL int walk_one_frame(struct cpu_state *cpu)
{
	if (!cpu)
		return WALK_UNREADABLE_STACK;

	struct unwind_rule rule = { .kind = RULE_FRAME_POINTER };
	__u64 frame = 0;
	enum walk_end end = push_frame(cpu, &frame);

	if (end)
		return end;
	if (!(frame & FRAME_ANONYMOUS) && !fetch_rule(&rule, frame))
		return WALK_RULES_NOT_LOADED;
	note_rule(cpu, &rule, frame);
	return step_by_rule(cpu, &rule);
}

/* Without a branch, which would be mispredicted for every other frame. */
static __always_inline void note_saved(__u64 *at, __u64 cfa, __s64 slot)
{
	__s64 is_saved = slot >> 63;

	opaque(is_saved);
	*at ^= (*at ^ (cfa + slot)) & is_saved;
}

enum after_common_frames {
	MORE_MAY_FOLLOW,
	NEXT_IS_KNOWN,
	NEXT_IS_UNCOMMON, /* or fails: walk_one_frame() tries it again, and says why */
};

/* unwind_common_step() for callers whose rules are cached, which is most of a walk. */
GLOBAL int walk_common_frames(struct cpu_state *cpu)
{
	if (!cpu || (ARCH_ARM64 && cpu->unwind.sp_unknown))
		return NEXT_IS_UNCOMMON;

	struct unwind_state *state = &cpu->unwind;

	for (int i = 0; i < FRAMES_PER_BATCH; i++) {
		__u64 pc = state->pc, return_address;

		if (is_known_caller(cpu, pc, state->sp))
			return NEXT_IS_KNOWN;
		if ((pc < cpu->mapping.start || pc >= cpu->mapping.end) && find_mapping(cpu, pc))
			return NEXT_IS_UNCOMMON;

		__u64 frame = pc + cpu->mapping.bias;
		const struct cached_rule *cached = cached_rule_of(cpu, frame);
		__u64 cfa = state->sp + cached->rule.cfa_offset;

		if (cached->frame != frame)
			return NEXT_IS_UNCOMMON;
		if (cached->rule.cfa_offset < 0) {
			if (unwind_recover(&cpu->stack, &state->fp, &state->fp_at))
				return NEXT_IS_UNCOMMON;
			cfa = state->fp - cached->rule.cfa_offset;
			if (cfa <= state->sp)
				return NEXT_IS_UNCOMMON;
		}
		if (!stack_read(&cpu->stack, cfa + (ARCH_X86_64 ? -8 : cached->rule.ra_slot),
				&return_address))
			return NEXT_IS_UNCOMMON;

		__u64 depth = cpu->depth;

		opaque(depth);
		if (depth >= cpu->depth_limit)
			return NEXT_IS_UNCOMMON;
		opaque(depth);
		if (depth >= MAX_FRAMES)
			return NEXT_IS_UNCOMMON;
		cpu->frames[depth] = cached->frame;
		cpu->stack_pointers[depth] = state->sp;
		*step_of(cpu, depth) = (struct walk_step){ state->pc, cached->rule };
		cpu->depth = depth + 1;
		note_saved(&state->fp_at, cfa, cached->rule.fp_slot);
		note_saved(&state->bx_at, cfa, cached->rule.bx_slot);
		state->pc = strip_authentication(return_address) - 1;
		state->sp = cfa;
	}
	return MORE_MAY_FOLLOW;
}

static __always_inline enum walk_end walk_by_rules(struct cpu_state *cpu)
{
	bool is_uncommon =
		cpu->unwind.interrupted || (has_jit(cpu) && cpu->runtime.walk.jit.goes_on);
	enum walk_end end;

	switch (is_uncommon ? NEXT_IS_UNCOMMON : walk_common_frames(cpu)) {
	case MORE_MAY_FOLLOW:
		return WALK_GOES_ON;
	case NEXT_IS_KNOWN:
		return reuse_callers(cpu) ? WALK_ROOT : WALK_GOES_ON;
	default:
		end = has_jit(cpu) ? unwind_jit(cpu) : pass_compiled(cpu);
		return end == WALK_NOT_JIT ? walk_one_frame(cpu) : end;
	}
}

GLOBAL int walk_by_frame_pointer(struct cpu_state *cpu)
{
	if (!cpu || !(settings.walkers & 1 << WALKER_FRAME_POINTER))
		return WALK_UNREADABLE_STACK;

	for (int i = 0; i < FRAMES_PER_BATCH; i++) {
		__u64 frame;
		enum walk_end end =
			push_frame(cpu, &frame)
				?: unwind_frame_pointer_step(&cpu->unwind, &cpu->stack, false);

		if (end)
			return end;
	}
	return WALK_GOES_ON;
}

static __always_inline bool walk_lacks_page(const struct cpu_state *cpu)
{
	const struct remote_pages *pages =
		settings.tracks_blocked && cpu->stack.is_remote ? remote_pages_get() : NULL;

	return pages && pages->wanted;
}

/* A batch that lacks a page of another task is undone, and stops the walk until that is here. */
static long walk_batch(__u32 batch __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct runtime_state *state = &cpu->runtime;

	if (settings.tracks_blocked && cpu->stack.is_remote) {
		state->depth_before_step = cpu->depth;
		copy_registers(state->registers_before_step, &cpu->unwind);
		bpf_probe_read_kernel(&state->before_step, sizeof(state->walk), &state->walk);
	}
	cpu->end = cpu->by_frame_pointer ? walk_by_frame_pointer(cpu) : walk_by_rules(cpu);
	if (jit_is_loaded() && !walk_lacks_page(cpu)) {
		if (has_jit(cpu))
			leave_gap(cpu);
		else
			restart_for_new_jit(cpu);
	}
	if (walk_lacks_page(cpu)) {
		cpu->depth = state->depth_before_step;
		copy_registers(&cpu->unwind, state->registers_before_step);
		bpf_probe_read_kernel(&state->walk, sizeof(state->walk), &state->before_step);
		cpu->end = WALK_UNREADABLE_STACK;
	} else if (settings.tracks_blocked && cpu->stack.is_remote) {
		remote_pages_make_room();
	}
	return cpu->end != WALK_GOES_ON;
}

static long forget_rule(__u32 index, struct cpu_state **context)
{
	(*context)->rules[masked(index, 1 << RULE_CACHE_BITS)].frame = 0;
	return 0;
}

/* Numbers of files are about to be used again. */
static __always_inline void follow_files_limit(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;

	if (cpu->files_limit == control.files_limit)
		return;
	if (cpu->files_limit)
		bpf_loop(1 << RULE_CACHE_BITS, forget_rule, &context, 0);
	cpu->files_limit = control.files_limit;
}

static __always_inline void continue_walk(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;

	/* A frame may take two rounds: a failed reuse, and itself. And the walk may restart. */
	bpf_loop(4 * MAX_USER_FRAMES, walk_batch, &context, 0);
	if (cpu->end == WALK_GOES_ON)
		cpu->end = WALK_MAX_STACK;
	if (!walk_lacks_page(cpu))
		return_to_gap(cpu);
}

/* Appends the user frames, from the registers in cpu->unwind, and sets cpu->end. */
static __always_inline void walk_user_stack(struct cpu_state *cpu, __u32 max_stack)
{
	cpu->depth_limit = cpu->depth + max_stack;
	cpu->stack.word_starts = 0;
	if (jit_is_loaded())
		enter_jit(cpu);
	continue_walk(cpu);
}
