#include "unwind/copied_stack.h"

#include <string.h>

struct stack_reader {
	const struct copied_stack *copy;
};

static bool read_within(const char *bytes, size_t size, uint64_t offset, __u64 *word)
{
	if (offset > size || size - offset < sizeof(*word))
		return false;
	memcpy(word, bytes + offset, sizeof(*word));
	return true;
}

static bool stack_read(struct stack_reader *stack, __u64 address, __u64 *word)
{
	const struct copied_stack *copy = stack->copy;

	return read_within(copy->bytes, copy->size, address - copy->start, word) ||
	       (copy->interrupted_size &&
		read_within((const char *)copy->bytes + copy->size, copy->interrupted_size,
			    address - copy->interrupted_start, word));
}

#include "unwind_step.h"

void copied_stack_start(struct copied_stack *copy)
{
	unwind_start(&copy->state, 0);
	copy->start = copy->state.sp;
}

static uint64_t frame_at(const struct copied_stack *copy, uint64_t address)
{
	for (size_t i = 0; i < copy->mapping_count; i++) {
		if (address >= copy->mappings[i].start && address < copy->mappings[i].end)
			return address + copy->mappings[i].bias;
	}
	return FRAME_UNKNOWN;
}

enum walk_end walk_copied_stack(const struct copied_stack *copy, size_t limit,
				rule_finder *find_rule, void *context, frame_vector *frames)
{
	static const struct unwind_rule by_frame_pointer = { .kind = RULE_FRAME_POINTER };
	struct unwind_state state = copy->state;
	struct stack_reader stack = { copy };

	for (size_t depth = 0;; depth++) {
		if (state.pc - copy->compiled_start < copy->compiled_size)
			state.pc = copy->compiled_pc;

		uint64_t frame = frame_at(copy, state.pc);

		if (frame == FRAME_UNKNOWN)
			return WALK_BAD_RETURN_ADDRESS;
		if (depth == limit)
			return WALK_MAX_STACK;

		const struct unwind_rule *rule =
			frame_is_in_file(frame) ? find_rule(context, frame) : &by_frame_pointer;

		vector_push(frames, rule ? unwind_frame_of(rule, &state, frame) : frame);
		if (copy->stack_pointers)
			vector_push(copy->stack_pointers, state.sp);
		if (!rule)
			return WALK_RULES_NOT_LOADED;

		enum walk_end end = unwind_step(rule, &state, &stack);

		if (end)
			return end == WALK_UNREADABLE_STACK ? WALK_STACK_COPY_ENDED : end;
	}
}

const char *walk_end_name(enum walk_end end)
{
	static const char *const names[WALK_END_COUNT] = {
		[WALK_ROOT] = "root",
		[WALK_FRAME_POINTER_END] = "frame-pointer-end",
		[WALK_KERNEL_ONLY] = "kernel-only",
		[WALK_NO_CALL_GRAPH] = "no-call-graph",
		[WALK_MAX_STACK] = "max-stack",
		[WALK_KERNEL_MAX_STACK] = "kernel-max-stack",
		[WALK_NO_UNWIND_DATA] = "no-unwind-data",
		[WALK_UNSUPPORTED_RULE] = "unsupported-rule",
		[WALK_UNREADABLE_STACK] = "unreadable-stack",
		[WALK_BAD_RETURN_ADDRESS] = "bad-return-address",
		[WALK_BAD_FRAME_POINTER] = "bad-frame-pointer",
		[WALK_BAD_STACK_POINTER] = "bad-stack-pointer",
		[WALK_RULES_NOT_LOADED] = "rules-not-loaded",
		[WALK_STACK_COPY_ENDED] = "stack-copy-ended",
		[WALK_TOO_MANY_FILES] = "too-many-files",
		[WALK_32_BIT] = "32-bit-task",
		[WALK_UNSAFE_KERNEL] = "unsafe-kernel",
		[WALK_KERNEL_ENTRY] = "kernel-entry",
		[WALK_STACK_UNAVAILABLE] = "stack-unavailable",
		[WALK_INTERPRETER_CUT] = "interpreter-frames-cut",
	};

	return names[end];
}
