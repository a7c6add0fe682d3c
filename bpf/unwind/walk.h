/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walking the user stack. */
#pragma once

#include "unwind/mappings.h"
#include "unwind/remote_pages.h"

#define FRAMES_PER_BATCH 8
/* Registers are saved just below a return address, and may be wanted after it. */
#define WINDOW_LEAD 64

/* The window stays within a page, so that a failure means that this very word is unreadable. */
GLOBAL int move_window(struct stack_reader *stack, __u64 address)
{
	if (!stack)
		return false;

	__u64 offset = address % SMALLEST_PAGE;
	__u64 lead = offset < WINDOW_LEAD ? offset : WINDOW_LEAD;
	__u64 size = lead + (offset > SMALLEST_PAGE - sizeof(__u64) ? sizeof(__u64)
								    : SMALLEST_PAGE - offset);

	opaque(size);
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	stack->start = address - lead;
	stack->word_starts = 0;
	if (settings.tracks_blocked && stack->is_remote
		    ? !remote_pages_read(stack, size)
		    : !settings.may_read_user ||
			      bpf_probe_read_user(stack->bytes, size, (void *)stack->start))
		return false;
	stack->word_starts = size - 7;
	return true;
}

static __always_inline bool stack_read(struct stack_reader *stack, __u64 address, __u64 *word)
{
	__u64 offset = address - stack->start;

	if (__builtin_expect(offset >= stack->word_starts, 0)) {
		if (!move_window(stack, address))
			return false;
		offset = address - stack->start;
	}
	*word = load_as(__u64, &stack->bytes[masked(offset, WINDOW_BYTES)]);
	return true;
}

#include "unwind_step.h"

static __always_inline __u64 *frame_slot(struct cpu_state *cpu, __u64 index)
{
	opaque(index);
	return &cpu->frames[index <= MAX_FRAMES ? index : MAX_FRAMES];
}

static __always_inline enum walk_end push_frame(struct cpu_state *cpu, __u64 *frame)
{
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

GLOBAL int cache_rule(struct cached_rule *cached, __u64 frame, const struct unwind_rule *rule)
{
	if (cached && rule && (__u32)rule->cfa_offset - 1 < 32767 && fits_cache(rule->ra_slot) &&
	    fits_cache(rule->fp_slot) && fits_cache(rule->bx_slot))
		*cached = (struct cached_rule){
			.frame = frame,
			.cfa_offset = rule->kind == RULE_FP ? -rule->cfa_offset : rule->cfa_offset,
			.ra_slot = 8 * rule->ra_slot,
			.fp_slot = 8 * rule->fp_slot,
			.bx_slot = 8 * rule->bx_slot,
		};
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

/* Copies the rule. Returns false if the frame's chunk is not loaded. */
GLOBAL int fetch_rule(struct unwind_rule *copy, __u64 frame)
{
	__u32 zero = 0;
	const struct rule_store *store = bpf_map_lookup_elem(&rules, &zero);
	const struct unwind_rule *rule =
		store ? rule_store_find(store, settings.row_mask, frame) : NULL;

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
	/* Calls come again, but a large program is seldom interrupted twice at one instruction. */
	if (rule.kind <= RULE_FP && !cpu->unwind.interrupted)
		cache_rule(cached_rule_of(cpu, frame), frame, &rule);
	return step_by_rule(cpu, &rule);
}

/* Without a branch, which would be mispredicted for every other frame. */
static __always_inline void note_saved(__u64 *at, __u64 cfa, __s64 slot)
{
	__s64 is_saved = slot >> 63;

	opaque(is_saved);
	*at ^= (*at ^ (cfa + slot)) & is_saved;
}

enum common_frames {
	COMMON_FRAMES_MAY_FOLLOW,
	COMMON_FRAMES_NEED_MAPPING,
	COMMON_FRAMES_NEED_WINDOW, /* at cpu->stack.wanted */
	COMMON_FRAMES_ENDED,
};

static __always_inline bool window_read(struct stack_reader *stack, __u64 address, __u64 *word)
{
	__u64 offset = address - stack->start;

	if (__builtin_expect(offset >= stack->word_starts, 0)) {
		stack->wanted = address;
		return false;
	}
	*word = load_as(__u64, &stack->bytes[masked(offset, WINDOW_BYTES)]);
	return true;
}

/*
 * unwind_common_step() for callers whose rules are cached, which is nearly all of a walk. It makes
 * no call, so that its state stays in registers.
 */
GLOBAL int walk_common_frames(struct cpu_state *cpu)
{
	if (!cpu || cpu->unwind.interrupted || (ARCH_ARM64 && cpu->unwind.sp_unknown))
		return COMMON_FRAMES_ENDED;

	struct unwind_state *state = &cpu->unwind;
	__u64 pc = state->pc, sp = state->sp, depth = cpu->depth;

	if (depth + FRAMES_PER_BATCH > cpu->depth_limit)
		return COMMON_FRAMES_ENDED;
	opaque(depth);
	if (depth > MAX_FRAMES - FRAMES_PER_BATCH)
		return COMMON_FRAMES_ENDED;

	for (int i = 0; i < FRAMES_PER_BATCH; i++) {
		if (pc < cpu->mapping.start || pc >= cpu->mapping.end)
			return COMMON_FRAMES_NEED_MAPPING;

		__u64 frame = pc + cpu->mapping.bias, return_address;
		const struct cached_rule *rule = cached_rule_of(cpu, frame);
		__u64 cfa = sp + rule->cfa_offset;

		if (rule->frame != frame)
			return COMMON_FRAMES_ENDED;
		if (rule->cfa_offset < 0) {
			if (state->fp_at && !window_read(&cpu->stack, state->fp_at, &state->fp))
				return COMMON_FRAMES_ENDED;
			state->fp_at = 0;
			cfa = state->fp - rule->cfa_offset;
			if (cfa <= sp)
				return COMMON_FRAMES_ENDED;
		}
		if (!window_read(&cpu->stack, cfa + (ARCH_X86_64 ? -8 : rule->ra_slot),
				 &return_address))
			return COMMON_FRAMES_NEED_WINDOW;
		note_saved(&state->fp_at, cfa, rule->fp_slot);
		note_saved(&state->bx_at, cfa, rule->bx_slot);
		cpu->frames[depth + i] = frame;
		cpu->stack_pointers[depth + i] = sp;
		cpu->depth = depth + i + 1;
		state->pc = pc = strip_authentication(return_address) - 1;
		state->sp = sp = cfa;
	}
	return COMMON_FRAMES_MAY_FOLLOW;
}

/* Whatever fails here is tried again by walk_one_frame(), which says why the walk ends. */
static __always_inline enum walk_end walk_by_rules(struct cpu_state *cpu)
{
	switch (walk_common_frames(cpu)) {
	case COMMON_FRAMES_MAY_FOLLOW:
		return WALK_GOES_ON;
	case COMMON_FRAMES_NEED_MAPPING:
		return find_mapping(cpu, cpu->unwind.pc);
	case COMMON_FRAMES_NEED_WINDOW:
		if (move_window(&cpu->stack, cpu->stack.wanted))
			return WALK_GOES_ON;
	}
	return walk_one_frame(cpu);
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

static long walk_batch(__u32 batch __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;

	cpu->end = cpu->by_frame_pointer ? walk_by_frame_pointer(cpu) : walk_by_rules(cpu);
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

/* Appends the user frames, from the registers in cpu->unwind, and sets cpu->end. */
static __always_inline void walk_user_stack(struct cpu_state *cpu, __u32 max_stack)
{
	struct cpu_state *context = cpu;

	cpu->depth_limit = cpu->depth + max_stack;
	cpu->stack.word_starts = 0;
	/* A frame may take a round for its mapping, one for its window, and one for itself. */
	bpf_loop(3 * MAX_USER_FRAMES + 3, walk_batch, &context, 0);
	if (cpu->end == WALK_GOES_ON)
		cpu->end = WALK_MAX_STACK;
}
