/* What is known of a function's frame at one instruction, by following those before it. */
#pragma once

#include "unwind/x86.h"
#include "unwind_rule.h"

/*
 * A height is how far an address lies below the CFA. Once a function has aligned its stack, they
 * count from the aligned pointer, and then lie round HEIGHT_REALIGNED.
 */
#define HEIGHT_UNKNOWN INT32_MIN
#define HEIGHT_REALIGNED (1 << 30)
#define HEIGHT_AT_ENTRY 8

struct x86_frame {
	int32_t heights[X86_REGISTERS + 1]; /* of where each register points; the last is unknown */
	/* The caller's BP and BX. */
	struct {
		int32_t slot; /* the height of a copy */
		int32_t is_in_register;
	} preserved[2];
	/* A word of the frame that holds an address in it. */
	int32_t pointer_slot, pointer;
};

struct x86_frame x86_frame_at_entry(void);

static inline bool height_is_known(int32_t height)
{
	return height != HEIGHT_UNKNOWN && height < HEIGHT_REALIGNED / 2;
}

/* For a call, the instruction's `written` must be what its callee writes. */
void x86_frame_step(struct x86_frame *frame, const struct x86_instruction *instruction);
/* Keeps what holds in both. Returns whether that is less. */
bool x86_frame_merge(struct x86_frame *frame, const struct x86_frame *other);

/* Whether BP points at the caller's, just below the return address. */
bool x86_frame_has_frame_pointer(const struct x86_frame *frame);
/* Whether the caller's BP or BX was changed without being saved. */
bool x86_frame_has_lost_register(const struct x86_frame *frame);
/* RULE_NONE if the CFA is not known. */
struct unwind_rule x86_frame_rule(const struct x86_frame *frame);
