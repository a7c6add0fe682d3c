#include "perf/stack.h"

#include "base/alloc.h"
#include "profile/readers.h"

/* The newest kernels may put off the user part of a chain, to another record. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct stack_source {
	const struct perf_sample *sample;
	const struct address_map *kernel, *user;
	frame_vector *frames;
};

/* Where `saved` has the register that has this bit in sample_regs_user; or past its end. */
static size_t saved_word_of_bit(unsigned int bit)
{
	/* ax, bx, cx, dx, si, di, bp, sp, ip; flags and six segments; r8 to r15. */
	static const uint8_t x86_words[] = { 10,  5,   11,  12,	 13, 14, 4, 19, 16, 255, 255, 255,
					     255, 255, 255, 255, 9,  8,	 7, 6,	3,  2,	 1,   0 };

	if (ARCH_ARM64)
		return bit <= SAVED_PC ? bit : SAVED_WORDS;
	return bit < ARRAY_SIZE(x86_words) ? x86_words[bit] : SAVED_WORDS;
}

static bool is_of_our_machine(const struct perf_header *header)
{
	return !header->machine || !strcmp(header->machine, ARCH_ARM64 ? "aarch64" : "x86_64");
}

static enum walk_end unwind(const struct stack_source *source, struct perf_code *code)
{
	const struct perf_sample *sample = source->sample;
	uint64_t mask = code->header->events.items[sample->event].attr.sample_regs_user;
	struct cursor registers = sample->registers;
	struct copied_stack copy = { .bytes = sample->stack.next,
				     .size = sample->stack.end - sample->stack.next,
				     .mappings = source->user->mappings.items,
				     .mapping_count = source->user->mappings.size };

	if (registers.next == registers.end)
		return WALK_KERNEL_ONLY;
	if (!sample->is_64_bit)
		return WALK_32_BIT;
	if (!is_of_our_machine(code->header))
		return WALK_UNSUPPORTED_RULE;
	for (; mask; mask &= mask - 1) {
		size_t word = saved_word_of_bit(__builtin_ctzll(mask));
		uint64_t value = cursor_fixed(&registers, 8);

		if (word < SAVED_WORDS)
			copy.state.saved[word] = value;
	}
	copied_stack_start(&copy);
	return walk_copied_stack(&copy, MAX_SAVED_DEPTH / 2, perf_code_rule, code, source->frames);
}

static enum walk_end add_chain(const struct stack_source *source, const struct address_map *map)
{
	struct cursor chain = source->sample->chain;
	enum walk_end end = WALK_KERNEL_ONLY;
	bool is_return_address = false;

	while (chain.next < chain.end) {
		uint64_t address = cursor_fixed(&chain, 8);

		if (address == CONTEXT_USER_DEFERRED)
			return WALK_STACK_UNAVAILABLE;
		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			map = address == (uint64_t)PERF_CONTEXT_KERNEL ? source->kernel
			      : address == (uint64_t)PERF_CONTEXT_USER ? source->user
								       : NULL;
			is_return_address = false;
			continue;
		}

		uint64_t frame =
			map ? address_map_frame(map, address - is_return_address) : FRAME_UNKNOWN;

		/* Without frame pointers a chain goes on through whatever the register pointed at.
		 */
		if (frame == FRAME_UNKNOWN && is_return_address && map == source->user)
			return address ? WALK_BAD_RETURN_ADDRESS : WALK_FRAME_POINTER_END;
		vector_push(source->frames, frame);
		is_return_address = true;
		end = map == source->user ? WALK_FRAME_POINTER_END : end;
	}
	return end;
}

enum walk_end perf_sample_stack(const struct perf_sample *sample, bool is_in_kernel,
				struct perf_tasks *tasks, struct perf_code *code,
				frame_vector *frames)
{
	const struct stack_source source = { sample, perf_tasks_map(tasks, KERNEL_PID),
					     perf_tasks_map(tasks, sample->pid), frames };
	const struct address_map *map = is_in_kernel ? source.kernel : source.user;
	uint64_t type = code->header->events.items[sample->event].attr.sample_type;

	frames->size = 0;

	enum walk_end end =
		type & PERF_SAMPLE_CALLCHAIN ? add_chain(&source, map) : WALK_NO_CALL_GRAPH;

	if (is_in_kernel && !frames->size)
		vector_push(frames, FRAME_UNKNOWN);
	if (type & PERF_SAMPLE_STACK_USER && (end == WALK_KERNEL_ONLY || end == WALK_NO_CALL_GRAPH))
		end = unwind(&source, code);
	if (!frames->size)
		vector_push(frames, FRAME_UNKNOWN);
	/* A precise event's instruction may be an earlier one than the stack's. */
	if (type & PERF_SAMPLE_IP)
		frames->items[0] = address_map_frame(map, sample->ip);
	return end;
}
