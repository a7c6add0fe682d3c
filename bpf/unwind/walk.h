/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walking the user stack. */
#pragma once

#include "unwind/mappings.h"
#include "unwind/remote_pages.h"

#define FRAMES_PER_BATCH 16

/* The window stays within a page, so that a failure means that this very word is unreadable. */
GLOBAL int move_window(struct stack_reader *stack, __u64 address)
{
	if (!stack)
		return false;

	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	opaque(size);
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	if (size < sizeof(__u64))
		size = sizeof(__u64);
	stack->start = address;
	stack->word_starts = 0;
	if (settings.tracks_blocked && stack->is_remote
		    ? !remote_pages_read(stack, size)
		    : !settings.may_read_user ||
			      bpf_probe_read_user(stack->bytes, size, (void *)address))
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
		offset = 0;
	}
	*word = load_as(__u64, &stack->bytes[masked(offset, WINDOW_BYTES)]);
	return true;
}

#include "unwind_step.h"

/* Fills in the cache entry. Returns false if the frame's chunk is not loaded. */
GLOBAL int fetch_rule(struct cached_rule *cached, __u64 frame)
{
	__u32 zero = 0;
	const struct rule_store *store = bpf_map_lookup_elem(&rules, &zero);

	if (!cached || !store)
		return false;
	if (frame & FRAME_ANONYMOUS) {
		*cached = (struct cached_rule){ frame, { .kind = RULE_FRAME_POINTER } };
		return true;
	}

	const struct unwind_rule *rule = rule_store_find(store, settings.row_mask, frame);

	if (!rule)
		return false;
	cached->frame = frame;
	cached->rule = *rule;
	return true;
}

static __always_inline __u64 *frame_slot(struct cpu_state *cpu, __u64 index)
{
	opaque(index);
	return &cpu->frames[index <= MAX_FRAMES ? index : MAX_FRAMES];
}

GLOBAL int uncommon_step(struct cpu_state *cpu, const struct unwind_rule *rule)
{
	if (!cpu || !rule)
		return WALK_UNSUPPORTED_RULE;

	__u64 *frame = frame_slot(cpu, cpu->depth - 1);

	*frame = unwind_frame_of(rule, &cpu->unwind, *frame);
	return unwind_step(rule, &cpu->unwind, &cpu->stack);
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

GLOBAL int walk_by_rules(struct cpu_state *cpu)
{
	if (!cpu)
		return WALK_UNREADABLE_STACK;

	for (int i = 0; i < FRAMES_PER_BATCH; i++) {
		__u64 frame;
		enum walk_end end = push_frame(cpu, &frame);

		if (end)
			return end;

		struct cached_rule *cached =
			&cpu->rules[frame * 0x9e3779b97f4a7c15ULL >> (64 - RULE_CACHE_BITS)];

		if (__builtin_expect(cached->frame != frame, 0) && !fetch_rule(cached, frame))
			return WALK_RULES_NOT_LOADED;
		if (__builtin_expect(unwind_is_common(&cached->rule, &cpu->unwind), 1))
			end = unwind_common_step(&cached->rule, &cpu->unwind, &cpu->stack);
		else
			end = uncommon_step(cpu, &cached->rule);
		if (end)
			return end;
	}
	return WALK_GOES_ON;
}

GLOBAL int walk_by_frame_pointer(struct cpu_state *cpu)
{
	if (!cpu)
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

/* Appends the user frames, from the registers in cpu->unwind, and sets cpu->end. */
static __always_inline void walk_user_stack(struct cpu_state *cpu, __u32 max_stack)
{
	struct cpu_state *context = cpu;

	cpu->depth_limit = cpu->depth + max_stack;
	cpu->stack.word_starts = 0;
	bpf_loop(MAX_USER_FRAMES / FRAMES_PER_BATCH + 1, walk_batch, &context, 0);
}
