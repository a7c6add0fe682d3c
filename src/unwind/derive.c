/*
 * Nothing says where stripped code's functions start, which calls return, or where a jump table
 * leads. So each piece of code is followed on an assumption: that it starts a function, or that it
 * is a case of a jump nearby. The result is kept only where the code bears it out: all paths agree
 * on the stack's height, and they lead to a return or a tail call with the return address on top,
 * or to a call with the stack aligned as the ABI demands. A wrong assumption is off by an odd
 * number of words there.
 *
 * The tests hold these rules against the CFI of real libraries.
 */
#include "unwind/derive.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/search.h"
#include "unwind/flow.h"

/* Code this far outside the chunk is followed too, for the functions that reach into it. */
#define MARGIN_BYTES 16384
#define STEPS_PER_BYTE 4
#define SPARE_STEPS 4096
#define MAX_ATTEMPTS 12
#define FUNCTION_ALIGNMENT 16

static size_t first_jump_after(const struct analysis *code, uint64_t offset)
{
	return partition_point(i, 0, code->jumps.size, code->jumps.items[i].offset < offset);
}

static void add_jump(struct analysis *code, const struct node *node)
{
	size_t at = first_jump_after(code, node->offset), moved = code->jumps.size - at;

	vector_resize(&code->jumps, code->jumps.size + 1);
	memmove(&code->jumps.items[at + 1], &code->jumps.items[at],
		moved * sizeof(struct table_jump));
	code->jumps.items[at] = (struct table_jump){ node->offset, node->arrival.frame };
	code->budget -= (int64_t)moved / 16;
}

/* Instructions that lie together and have one rule. */
struct run {
	uint64_t start, end;
	struct unwind_rule rule;
};

static void set_run(struct analysis *code, const struct run *run)
{
	if (run->rule.kind != RULE_NONE)
		chunk_set_range(code->chunk, run->start, run->end, run->rule);
}

static void settle(struct analysis *code)
{
	struct run run = { .rule.kind = RULE_NONE };

	vector_for_each(node, &code->nodes) {
		const struct x86_frame *frame = &node->arrival.frame;

		if (!node->is_verified)
			continue;
		code->marks[node->offset - code->start] |= MARK_SETTLED;
		for (uint64_t byte = node->offset; byte < MIN(end_of(node), code->end); byte++)
			code->marks[byte - code->start] |= MARK_COVERED;
		code->found[node->offset - code->start] = frame->heights[X86_SP];
		code->saves[node->offset - code->start] = saves_of(frame);
		if (node->instruction.effect == X86_INDIRECT_JUMP &&
		    frame->heights[X86_SP] != HEIGHT_AT_ENTRY)
			add_jump(code, node);
		if (end_of(node) <= code->chunk->start || node->offset >= code->chunk->end ||
		    (code_has_frames(code->style) && x86_frame_has_frame_pointer(frame)))
			continue;

		struct unwind_rule rule = x86_frame_rule(frame);

		if (node->offset != run.end || memcmp(&rule, &run.rule, sizeof(rule)) != 0) {
			set_run(code, &run);
			run = (struct run){ .start = node->offset, .rule = rule };
		}
		run.end = end_of(node);
	}
	set_run(code, &run);
}

/* Returns whether the code bears out that this is the frame at the offset. */
static bool try_frame(struct analysis *code, uint64_t offset, struct x86_frame frame)
{
	int32_t height = frame.heights[X86_SP];
	/* Another function's jump would leave the stack just as aligned. */
	const struct arrival arrival = { frame, NO_NODE, height == HEIGHT_AT_ENTRY };
	uint64_t dead_ends[MAX_ATTEMPTS];
	size_t count = 0;
	bool is_sound;

	code->has_dead_ends = false;
	code->is_case = height != HEIGHT_AT_ENTRY;
	code->is_called = has_mark(code, offset, MARK_CALLED);
	while (!(is_sound = flow_explore(code, offset, &arrival)) && code->has_conflict &&
	       code->suspect && count < MAX_ATTEMPTS) {
		dead_ends[count] = code->nodes.items[code->suspect].offset - code->start;
		code->marks[dead_ends[count++]] |= MARK_DEAD_END;
		code->has_dead_ends = true;
		flow_forget(code);
	}
	if (is_sound) {
		flow_spread_verification(code);
		settle(code);
		if (height == HEIGHT_AT_ENTRY && has_mark(code, offset, MARK_SETTLED))
			code->marks[offset - code->start] |=
				MARK_FUNCTION | (code->returns ? MARK_RETURNS : 0);
	}
	flow_forget(code);
	while (count)
		code->marks[dead_ends[--count]] &= ~MARK_DEAD_END;
	return has_mark(code, offset, MARK_SETTLED);
}

static void try_unreached(struct analysis *code, uint64_t offset)
{
	size_t next = first_jump_after(code, offset);
	/* A compiler puts the cases after their jump, but hand-written code may share them. */
	const size_t jumps[] = { next - 1, next - 2, next };

	if (next && try_frame(code, offset, code->jumps.items[jumps[0]].frame))
		return;
	if (code->style != CODE_OF_ONE_FUNCTION && try_frame(code, offset, x86_frame_at_entry()))
		return;
	for (size_t i = 1; i < ARRAY_SIZE(jumps); i++) {
		if (jumps[i] < code->jumps.size &&
		    try_frame(code, offset, code->jumps.items[jumps[i]].frame))
			return;
	}
}

/* Free Pascal pads with zeros. */
static bool is_zero(const struct analysis *code, uint64_t offset)
{
	return text_has(code->text, offset, "\0");
}

static void mark_callees(struct analysis *code)
{
	for (uint64_t offset = code->start; offset < code->end;) {
		struct x86_instruction instruction = text_decode(code->text, offset);

		offset += instruction.size;
		while ((instruction.effect == X86_RETURN || instruction.effect == X86_INVALID) &&
		       offset < code->end && is_zero(code, offset))
			offset++;
		if (instruction.effect == X86_CALL && instruction.number &&
		    is_inside(code, offset + instruction.number))
			code->marks[offset + instruction.number - code->start] |= MARK_CALLED;
	}
}

/* Code can start only after an instruction that need not go on, and any padding. */
static void try_all_unreached(struct analysis *code)
{
	bool may_start = true;

	for (uint64_t offset = code->start; offset < code->end && code->budget > 0;) {
		if (has_mark(code, offset, MARK_COVERED) || (may_start && is_zero(code, offset))) {
			may_start = true;
			offset++;
			continue;
		}

		struct x86_instruction instruction = text_decode(code->text, offset);
		enum x86_effect effect = instruction.effect;
		uint64_t next = offset + instruction.size;

		if (may_start && effect != X86_NOP && effect != X86_TRAP && effect != X86_INVALID &&
		    !has_mark(code, offset, MARK_CALLED))
			try_unreached(code, offset);
		if (effect != X86_NOP)
			may_start = effect == X86_INVALID ||
				    (effect >= X86_JUMP && effect != X86_INDIRECT_CALL);
		/* Data may have put the sweep out of step. */
		while (++offset < next && !has_mark(code, offset, MARK_COVERED))
			;
	}
}

/* Prologues, what follows an epilogue, and functions that start in another way. */
static void try_outside_frames(struct analysis *code)
{
	struct x86_instruction last = { .effect = X86_OTHER };

	for (uint64_t offset = code->start;
	     offset < code->chunk->end && offset < code->end && code->budget > 0;
	     offset += last.size) {
		bool has_left =
			last.effect == X86_LEAVE || (last.effect == X86_POP && last.reg == X86_BP);
		bool is_aligned_start =
			offset % FUNCTION_ALIGNMENT == 0 &&
			(last.effect == X86_RETURN || (last.effect == X86_TRAP && last.size == 1));

		last = text_decode(code->text, offset);
		if (last.effect == X86_PUSH && text_has(code->text, offset, PUSH_RBP) &&
		    text_sets_frame_pointer(code->text, offset + 1)) {
			chunk_set_range(code->chunk, offset, offset + 1, after_pushes(0));
			chunk_set_range(code->chunk, offset + 1,
					offset + 1 + SET_FRAME_POINTER_BYTES, after_pushes(1));
		} else if ((has_left || is_aligned_start) && last.effect != X86_TRAP &&
			   !has_mark(code, offset, MARK_COVERED)) {
			try_frame(code, offset, x86_frame_at_entry());
		}
	}
}

static void try_everything(struct analysis *code)
{
	mark_callees(code);
	for (uint64_t offset = code->start; offset < code->end && code->budget > 0; offset++) {
		if (code->marks[offset - code->start] == MARK_CALLED)
			try_frame(code, offset, x86_frame_at_entry());
	}
	try_all_unreached(code);
}

/* Each reaches to the last instruction with a rule before the next. */
static void list_functions(const struct analysis *code)
{
	struct derived_function *last = NULL;

	for (uint64_t offset = code->start; offset < code->end; offset++) {
		if (has_mark(code, offset, MARK_FUNCTION)) {
			vector_push(&code->chunk->functions,
				    (struct derived_function){ offset, offset });
			last = &code->chunk->functions.items[code->chunk->functions.size - 1];
		}
		if (last && has_mark(code, offset, MARK_COVERED))
			last->end = offset + 1;
	}
}

void derive_rules(struct chunk *chunk, const struct text *text, uint64_t start, uint64_t end,
		  enum code_style style)
{
	if (style != CODE_OF_ONE_FUNCTION) {
		start = MAX(start, chunk->start - MIN(chunk->start, MARGIN_BYTES));
		end = MIN(end, chunk->end + MARGIN_BYTES);
	}
	if (start >= end)
		return;

	auto_mem uint8_t *marks = xcalloc(end - start, sizeof(*marks));
	auto_mem int32_t *found = xcalloc(end - start, sizeof(*found));
	auto_mem uint16_t *saves = xcalloc(end - start, sizeof(*saves));
	struct analysis code = { .chunk = chunk,
				 .text = text,
				 .start = start,
				 .end = end,
				 .style = style,
				 .budget = STEPS_PER_BYTE * (int64_t)(end - start) +
					   (end - start > 256 ? SPARE_STEPS : 0),
				 .marks = marks,
				 .found = found,
				 .saves = saves };

	vector_resize(&code.nodes, 1);
	if (style == CODE_OF_ONE_FUNCTION)
		marks[0] = MARK_CALLED;
	if (style == CODE_WITH_FRAMES_IN_BULK)
		try_outside_frames(&code);
	else
		try_everything(&code);
	if (style == CODE_OF_ANY_KIND)
		list_functions(&code);
	vector_deinit(&code.jumps);
	vector_deinit(&code.nodes);
	vector_deinit(&code.pending);
	vector_deinit(&code.doubtful);
}
