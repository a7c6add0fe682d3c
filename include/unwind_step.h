/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One step of a stack walk. It is compiled for BPF, where it reads the live stack, and for the
 * collector, where it reads a copy. Before including it, define `struct stack_reader` and
 *
 *	bool stack_read(struct stack_reader *stack, __u64 address, __u64 *word);
 */
#pragma once

#include "unwind_rule.h"

/* A frame this far below the stack pointer is taken to be on another stack, as in Go. */
#define OTHER_STACK_DISTANCE (1 << 20)
#define MAX_STACK_SWITCHES 32

/* Starts a walk from the registers in `state->saved`. */
SHARED_INLINE void unwind_start(struct unwind_state *state, __u64 initial_sp)
{
	state->pc = state->saved[SAVED_PC];
	state->sp = state->saved[SAVED_SP];
	state->fp = state->saved[SAVED_FP];
	state->bx = state->saved[SAVED_BX];
	state->fp_at = state->bx_at = state->signal_context = 0;
	state->initial_sp = initial_sp;
	state->interrupted = true;
	state->sp_unknown = false;
	state->stack_switches = 0;
}

SHARED_INLINE enum walk_end unwind_recover(struct stack_reader *stack, __u64 *value, __u64 *at)
{
	if (!*at)
		return WALK_GOES_ON;
	if (*at == REGISTER_LOST)
		return WALK_UNSUPPORTED_RULE;
	if (!stack_read(stack, *at, value))
		return WALK_UNREADABLE_STACK;
	*at = 0;
	return WALK_GOES_ON;
}

/* `survives`: the register still holds what it did in the last frame that was interrupted. */
SHARED_INLINE enum walk_end unwind_any_register(struct unwind_state *state,
						struct stack_reader *stack, __u32 reg,
						bool survives, __u64 *value)
{
	enum walk_end end = WALK_GOES_ON;

	if (reg == REG_SP) {
		*value = state->sp;
	} else if (reg == REG_FP) {
		end = unwind_recover(stack, &state->fp, &state->fp_at);
		*value = state->fp;
	} else if (reg == REG_BX) {
		end = unwind_recover(stack, &state->bx, &state->bx_at);
		*value = state->bx;
	} else if (!state->interrupted && !survives) {
		end = WALK_UNSUPPORTED_RULE;
	} else if (!state->signal_context) {
		*value = state->saved[saved_word_of(reg)];
	} else if (!stack_read(stack, state->signal_context + 8 * signal_word_of(reg), value)) {
		end = WALK_UNREADABLE_STACK;
	}
	return end;
}

SHARED_INLINE enum walk_end unwind_register(struct unwind_state *state, struct stack_reader *stack,
					    __u32 reg, __u64 *value)
{
	return unwind_any_register(state, stack, reg, false, value);
}

SHARED_INLINE void unwind_enter_caller(struct unwind_state *state, __u64 sp, __u64 return_address)
{
	state->pc = strip_authentication(return_address) - 1;
	state->sp = sp;
	state->interrupted = false;
}

SHARED_INLINE bool unwind_is_common(const struct unwind_rule *rule,
				    const struct unwind_state *state)
{
	return rule->kind <= RULE_FP && !(ARCH_ARM64 && state->sp_unknown);
}

SHARED_INLINE enum walk_end unwind_common_step(const struct unwind_rule *rule,
					       struct unwind_state *state,
					       struct stack_reader *stack)
{
	__u64 cfa = state->sp + (__u32)rule->cfa_offset, return_address;

	/* RULE_SP's offset is positive, so only a frame pointer can lead backwards. */
	if (rule->kind == RULE_FP) {
		enum walk_end end = unwind_recover(stack, &state->fp, &state->fp_at);

		if (end)
			return end;
		cfa = state->fp + (__u32)rule->cfa_offset;
		if (cfa <= state->sp)
			return WALK_BAD_STACK_POINTER;
	}
	if (rule->fp_slot)
		state->fp_at = cfa + 8LL * rule->fp_slot;
	if (rule->bx_slot)
		state->bx_at = cfa + 8LL * rule->bx_slot;
	if (!stack_read(stack, cfa + (ARCH_X86_64 ? -8 : 8LL * rule->ra_slot), &return_address))
		return WALK_UNREADABLE_STACK;
	unwind_enter_caller(state, cfa, return_address);
	return WALK_GOES_ON;
}

/* The entry code of a process has nothing on the stack but alignment and a few arguments. */
SHARED_INLINE bool unwind_at_process_entry(const struct unwind_state *state)
{
	return state->initial_sp - state->sp <= 16;
}

SHARED_INLINE enum walk_end unwind_frame_pointer_step(struct unwind_state *state,
						      struct stack_reader *stack,
						      bool switches_stack)
{
	enum walk_end end = unwind_recover(stack, &state->fp, &state->fp_at);
	__u64 fp = state->fp, return_address;

	if (end)
		return end;
	/* A zero that no frame has saved is just what the code has in that register. */
	if (!fp)
		return state->interrupted && !switches_stack && !unwind_at_process_entry(state)
			       ? WALK_NO_UNWIND_DATA
			       : WALK_FRAME_POINTER_END;
	if (fp & 7)
		return WALK_BAD_FRAME_POINTER;
	/* On arm64, Go keeps its caller's frame pointer in the word below its own frame. */
	if (fp + (ARCH_ARM64 ? 8 : 0) < state->sp &&
	    ((!switches_stack && state->sp - fp < OTHER_STACK_DISTANCE) ||
	     ++state->stack_switches > MAX_STACK_SWITCHES))
		return WALK_BAD_FRAME_POINTER;
	if (!stack_read(stack, fp, &state->fp) || !stack_read(stack, fp + 8, &return_address))
		return switches_stack ? WALK_UNREADABLE_STACK : WALK_BAD_FRAME_POINTER;
	/* arm64's entry points end the chain with a record of zeros. */
	if (ARCH_ARM64 && !state->fp && !return_address)
		return WALK_FRAME_POINTER_END;
	state->bx_at = REGISTER_LOST;
	if (ARCH_ARM64)
		state->sp_unknown = true;
	unwind_enter_caller(state, fp + 16, return_address);
	return WALK_GOES_ON;
}

/* Code that has a frame has a pointer to it, so only Go's runtime ends a stack with a zero. */
SHARED_INLINE enum walk_end unwind_assumed_frame_step(struct unwind_state *state,
						      struct stack_reader *stack,
						      bool switches_stack)
{
	if (unwind_at_process_entry(state))
		return WALK_ROOT;
	if (!switches_stack && !unwind_recover(stack, &state->fp, &state->fp_at) && !state->fp)
		return WALK_NO_UNWIND_DATA;
	return unwind_frame_pointer_step(state, stack, switches_stack);
}

SHARED_INLINE enum walk_end unwind_signal_step(struct unwind_state *state,
					       struct stack_reader *stack)
{
	__u64 context = state->sp + SIGNAL_CONTEXT_OFFSET;

	if (ARCH_ARM64 && state->sp_unknown)
		return WALK_UNSUPPORTED_RULE;
	if (!stack_read(stack, context + 8 * signal_word_of(REG_SP), &state->sp) ||
	    !stack_read(stack, context + 8 * SIGNAL_PC, &state->pc))
		return WALK_UNREADABLE_STACK;
	state->fp_at = context + 8 * signal_word_of(REG_FP);
	state->bx_at = context + 8 * signal_word_of(REG_BX);
	state->signal_context = context;
	state->interrupted = true;
	return WALK_GOES_ON;
}

SHARED_INLINE enum walk_end unwind_cfa(const struct unwind_rule *rule, struct unwind_state *state,
				       struct stack_reader *stack, __u64 *cfa)
{
	bool survives = rule->flags & RULE_REGISTERS_SURVIVE;
	__u64 base = 0, index = 0;
	enum walk_end end;

	if (ARCH_ARM64 && state->sp_unknown && rule->base == REG_SP) {
		/* FP points at the slot where this function saved its caller's. */
		if (rule->kind != RULE_SP || !rule->fp_slot)
			return WALK_UNSUPPORTED_RULE;
		*cfa = state->fp - 8LL * rule->fp_slot;
		return WALK_GOES_ON;
	}
	if (rule->kind == RULE_CLONE && !unwind_register(state, stack, REG_RESULT, &base) && !base)
		return WALK_ROOT;
	end = unwind_any_register(state, stack, rule->base, survives, &base);
	if (!end && rule->flags & RULE_INDEXED)
		end = unwind_any_register(state, stack, rule->index, survives, &index);
	if (end)
		return end;

	*cfa = base + rule->cfa_offset + 8 * index;
	if (rule->kind == RULE_PLT && (state->pc & 15) >= (__u16)rule->addend)
		*cfa += 8;
	if (rule->kind == RULE_TWO_LOADS) {
		if (!stack_read(stack, *cfa, cfa))
			return WALK_UNREADABLE_STACK;
		*cfa += 8ULL * rule->index;
	}
	if (rule->kind == RULE_DEREFERENCE || rule->kind == RULE_TWO_LOADS) {
		if (!stack_read(stack, *cfa, cfa))
			return WALK_UNREADABLE_STACK;
		*cfa += rule->addend;
	}
	return WALK_GOES_ON;
}

SHARED_INLINE void unwind_note_saved(__u64 *at, __s16 slot, __u64 cfa, __u64 fp, bool from_fp,
				     bool lost)
{
	if (lost)
		*at = REGISTER_LOST;
	else if (from_fp)
		*at = fp + 8LL * slot;
	else if (slot)
		*at = cfa + 8LL * slot;
}

SHARED_INLINE enum walk_end unwind_general_step(const struct unwind_rule *rule,
						struct unwind_state *state,
						struct stack_reader *stack)
{
	__u64 cfa = 0, return_address = 0;
	enum walk_end end = unwind_cfa(rule, state, stack, &cfa);

	if (end)
		return end;
	/* Only a function that has made no call can do without a frame. */
	if ((cfa < state->sp || (cfa == state->sp && !state->interrupted)) &&
	    ((!(rule->flags & RULE_SWITCHES_STACK) && state->sp - cfa < OTHER_STACK_DISTANCE) ||
	     ++state->stack_switches > MAX_STACK_SWITCHES))
		return WALK_BAD_STACK_POINTER;

	if (rule->flags & RULE_RA_IN_REGISTER)
		end = unwind_register(state, stack, rule->ra_slot, &return_address);
	else if (!stack_read(stack, cfa + 8LL * rule->ra_slot, &return_address))
		end = WALK_UNREADABLE_STACK;
	if (!end && rule->flags & (RULE_FP_FROM_FP | RULE_BX_FROM_FP))
		end = unwind_recover(stack, &state->fp, &state->fp_at);
	if (end)
		return end;
	/* ld.so's CFI marks the end only from its second instruction on. */
	if (ARCH_ARM64 && !return_address && unwind_at_process_entry(state))
		return WALK_ROOT;

	unwind_note_saved(&state->fp_at, rule->fp_slot, cfa, state->fp,
			  rule->flags & RULE_FP_FROM_FP, rule->flags & RULE_FP_LOST);
	unwind_note_saved(&state->bx_at, rule->bx_slot, cfa, state->fp,
			  rule->flags & RULE_BX_FROM_FP, rule->flags & RULE_BX_LOST);
	state->sp_unknown = false;
	unwind_enter_caller(state, cfa, return_address);
	return WALK_GOES_ON;
}

SHARED_INLINE enum walk_end unwind_step(const struct unwind_rule *rule, struct unwind_state *state,
					struct stack_reader *stack)
{
	if (unwind_is_common(rule, state))
		return unwind_common_step(rule, state, stack);

	switch (rule->kind) {
	case RULE_END:
		return WALK_ROOT;
	case RULE_NONE:
		return unwind_at_process_entry(state) ? WALK_ROOT : WALK_NO_UNWIND_DATA;
	case RULE_FRAME_POINTER:
		return unwind_assumed_frame_step(state, stack, rule->flags & RULE_SWITCHES_STACK);
	case RULE_SIGNAL:
		return unwind_signal_step(state, stack);
	case RULE_UNSUPPORTED:
		return WALK_UNSUPPORTED_RULE;
	default:
		return unwind_general_step(rule, state, stack);
	}
}

/*
 * A handler returns to the first byte of its trampoline, which no call precedes, so the frame moves
 * forward again to lie inside it. During sigreturn itself it lies just past the end, and moves
 * back.
 */
SHARED_INLINE __u64 unwind_frame_of(const struct unwind_rule *rule,
				    const struct unwind_state *state, __u64 frame)
{
	if (rule->kind != RULE_SIGNAL)
		return frame;
	return frame + (state->interrupted ? rule->addend : 1);
}
