/* Walking a copy of a stack, with the step that BPF uses on the live one. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "frame.h"
#include "unwind_rule.h"

typedef VECTOR(uint64_t) frame_vector;

struct copied_stack {
	struct unwind_state state;
	uint64_t start; /* the address that the copy was taken from */
	const void *bytes;
	size_t size;
	/* Of the stack that a signal took the thread away from. Its bytes follow the others. */
	uint64_t interrupted_start;
	size_t interrupted_size;
	const struct code_mapping *mappings;
	size_t mapping_count;
	/* Code from a JIT that runs in the frame of the native code at `compiled_pc`. */
	uint64_t compiled_start, compiled_size, compiled_pc;
	frame_vector *stack_pointers; /* if not NULL, gets each frame's */
};

/* For a copy from the stack pointer on: starts the walk at the registers in `state.saved`. */
void copied_stack_start(struct copied_stack *copy);

/* NULL if the rule cannot be had now. */
typedef const struct unwind_rule *rule_finder(void *context, uint64_t frame);

/* Appends at most `limit` frames, innermost first, and returns why it stopped. */
enum walk_end walk_copied_stack(const struct copied_stack *copy, size_t limit,
				rule_finder *find_rule, void *context, frame_vector *frames);

/* The name that reports use. */
const char *walk_end_name(enum walk_end end);
