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

#include <sys/param.h>

#include "base/alloc.h"
#include "base/search.h"
#include "unwind/callees.h"
#include "unwind/x86_frame.h"

/* Code this far outside the chunk is followed too, for the functions that reach into it. */
#define MARGIN_BYTES 16384
#define STEPS_PER_BYTE 4
#define SPARE_STEPS 4096
#define MAX_ATTEMPTS 12
#define FUNCTION_ALIGNMENT 16
#define NO_NODE 0

enum byte_mark {
	MARK_CALLED = 1 << 0,
	MARK_DEAD_END = 1 << 1, /* a call or jump after which the function does not go on */
	MARK_SETTLED = 1 << 2,	/* the instruction here has its rule */
	MARK_COVERED = 1 << 3,	/* by such an instruction */
	MARK_RETURNS = 1 << 4,	/* the code from here on can reach a return */
	MARK_FUNCTION = 1 << 5,
};

/* How a path arrives at an instruction. */
struct arrival {
	struct x86_frame frame;
	uint32_t doubt;	 /* the last node on it that might not have gone on, or NO_NODE */
	bool is_aligned; /* at each such node, the stack was */
};

struct node {
	uint64_t offset;
	struct x86_instruction instruction;
	struct arrival arrival;
	uint32_t next, target;
	bool is_verified;
};

struct table_jump {
	uint64_t offset;
	struct x86_frame frame;
};

struct analysis {
	struct chunk *chunk;
	const struct text *text;
	uint64_t start, end;
	enum code_style style;
	int64_t budget;

	/* For each byte. */
	uint8_t *marks;
	int32_t *found; /* the stack's height if it is settled, else its node */

	VECTOR(struct table_jump) jumps; /* sorted */

	/* Of the code being followed. */
	VECTOR(struct node) nodes;
	VECTOR(uint32_t) pending, doubtful;
	bool is_called;
	bool has_dead_ends, has_conflict;
	uint32_t suspect; /* the node that may be to blame for it */
};

static bool is_inside(const struct analysis *code, uint64_t offset)
{
	return offset >= code->start && offset < code->end;
}

static bool has_mark(const struct analysis *code, uint64_t offset, enum byte_mark mark)
{
	return is_inside(code, offset) && code->marks[offset - code->start] & mark;
}

static bool is_call(const struct x86_instruction *instruction)
{
	return instruction->effect == X86_CALL || instruction->effect == X86_INDIRECT_CALL;
}

static bool is_aligned(int32_t height)
{
	return height_is_known(height) && height % 16 == 0;
}

static void note_conflict(struct analysis *code, uint32_t suspect)
{
	if (!take_leaving(code->has_conflict, true))
		code->suspect = suspect;
}

/* For a way out of the function, which must leave the stack at this height. */
static void leave_at(struct analysis *code, uint32_t from, const struct arrival *arrival,
		     int32_t expected)
{
	int32_t height = arrival->frame.heights[X86_SP];

	if (height == expected && height != HEIGHT_UNKNOWN)
		code->nodes.items[from].is_verified = true;
	else if (height_is_known(height) && height_is_known(expected))
		note_conflict(code, arrival->doubt);
}

static void join(struct analysis *code, uint32_t id, const struct arrival *arrival)
{
	struct arrival *known = &code->nodes.items[id].arrival;
	int32_t ours = arrival->frame.heights[X86_SP], theirs = known->frame.heights[X86_SP];

	/* With a frame pointer a function may push in a loop. */
	if (ours != theirs && height_is_known(ours) && height_is_known(theirs) &&
	    !(x86_frame_has_frame_pointer(&arrival->frame) &&
	      x86_frame_has_frame_pointer(&known->frame)))
		note_conflict(code, arrival->doubt ?: known->doubt);
	else if (x86_frame_merge(&known->frame, &arrival->frame))
		vector_push(&code->pending, id);
}

/* Returns the node at the offset, if it belongs to the code being followed. */
static uint32_t arrive(struct analysis *code, uint32_t from, uint64_t offset,
		       const struct arrival *arrival)
{
	if (!is_inside(code, offset))
		return NO_NODE;

	int32_t *found = &code->found[offset - code->start];

	if (has_mark(code, offset, MARK_SETTLED)) {
		leave_at(code, from, arrival, *found);
		return NO_NODE;
	}
	if (*found) {
		join(code, *found, arrival);
	} else if (from && has_mark(code, offset, MARK_CALLED)) {
		leave_at(code, from, arrival, HEIGHT_AT_ENTRY);
	} else {
		*found = (int32_t)code->nodes.size;
		vector_push(&code->pending, *found);
		vector_push(&code->nodes,
			    (struct node){ .offset = offset,
					   .instruction = text_decode(code->text, offset),
					   .arrival = *arrival });
	}
	return *found;
}

static uint64_t end_of(const struct node *node)
{
	return node->offset + node->instruction.size;
}

/* The frame once the instruction has run. */
static struct x86_frame frame_after(struct analysis *code, const struct node *node)
{
	struct x86_instruction instruction = node->instruction;
	struct x86_frame frame = node->arrival.frame;

	if (is_call(&instruction)) {
		struct unwind_rule rule = x86_frame_rule(&frame);

		instruction.written = X86_SCRATCH_REGISTERS;
		if (instruction.effect == X86_CALL && unfollowed_registers(&rule))
			instruction.written &= callee_writes(
				code->text->fd, end_of(node) + instruction.number, &code->budget);
	}
	x86_frame_step(&frame, &instruction);
	return frame;
}

static void follow(struct analysis *code, uint32_t id)
{
	const struct node node = code->nodes.items[id];
	struct arrival after = node.arrival;
	uint64_t target = end_of(&node) + node.instruction.number;
	enum x86_effect effect = node.instruction.effect;
	int32_t height = after.frame.heights[X86_SP];
	uint32_t reached;

	if (effect == X86_INVALID) {
		note_conflict(code, after.doubt);
	} else if (effect == X86_RETURN && !node.instruction.number) {
		leave_at(code, id, &after, HEIGHT_AT_ENTRY);
	} else if (effect == X86_JUMP_THROUGH_SLOT ||
		   (effect == X86_JUMP && !is_inside(code, target))) {
		code->nodes.items[id].is_verified = height == HEIGHT_AT_ENTRY &&
						    code->style == CODE_OF_ANY_KIND &&
						    (effect != X86_JUMP || code->is_called);
	} else if (is_call(&node.instruction) || effect == X86_INDIRECT_JUMP) {
		code->nodes.items[id].is_verified |= effect != X86_INDIRECT_JUMP &&
						     after.is_aligned && is_aligned(height) &&
						     code->style != CODE_WITH_FRAMES;
		/* What follows a jump through a table is its first case, unless it is a tail call.
		 */
		if (!has_mark(code, node.offset, MARK_DEAD_END) &&
		    (effect != X86_INDIRECT_JUMP || height != HEIGHT_AT_ENTRY))
			vector_push(&code->doubtful, id);
	} else if (effect <= X86_JUMP) {
		/* A retpoline replaces its return address. */
		if (effect == X86_STORE &&
		    after.frame.heights[node.instruction.base] ==
			    (int64_t)node.instruction.number + HEIGHT_AT_ENTRY)
			return;
		after.frame = frame_after(code, &node);
		height = after.frame.heights[X86_SP];
		/* Only clone(), vfork() and their kin take their return address off the stack. */
		if (height_is_known(height) && height < HEIGHT_AT_ENTRY) {
			if (!code->is_called || after.doubt)
				note_conflict(code, after.doubt);
			return;
		}
		reached = effect >= X86_BRANCH ? arrive(code, id, target, &after) : NO_NODE;
		code->nodes.items[id].target = reached;
		reached = effect != X86_JUMP ? arrive(code, id, end_of(&node), &after) : NO_NODE;
		code->nodes.items[id].next = reached;
	}
}

static void follow_doubtful(struct analysis *code, uint32_t id)
{
	const struct node *node = &code->nodes.items[id];
	const struct node *doubt = &code->nodes.items[node->arrival.doubt];
	int32_t height = node->arrival.frame.heights[X86_SP];
	struct arrival after = { frame_after(code, node), id,
				 node->arrival.is_aligned && is_aligned(height) };
	uint64_t next = end_of(node);

	for (struct x86_instruction padding;
	     code->budget-- > 0 && (padding = text_decode(code->text, next)).effect == X86_NOP;)
		next += padding.size;

	bool is_padded = next != end_of(node);
	bool returns = node->instruction.effect == X86_CALL &&
		       has_mark(code, end_of(node) + node->instruction.number, MARK_RETURNS);
	bool may_be_function = next % FUNCTION_ALIGNMENT == 0 || is_padded;

	/* Any function that follows would bear out a lone call, which may be another's way out. */
	if (has_mark(code, next, MARK_CALLED) ||
	    (height == HEIGHT_AT_ENTRY && !code->is_called && !returns &&
	     (may_be_function || has_mark(code, next, MARK_SETTLED))))
		return;
	/*
	 * Some call does not return, and the blame may have gone to a later one. Alignment would
	 * not show a way into a function that calls its helpers unaligned, nor one with arguments
	 * pushed.
	 */
	if (code->has_dead_ends &&
	    (is_padded || (node->arrival.doubt && doubt->arrival.frame.heights[X86_SP] != height)))
		after.is_aligned = false;

	uint32_t reached = arrive(code, id, end_of(node), &after);

	code->nodes.items[id].next = reached;
}

static void forget_nodes(struct analysis *code)
{
	for (size_t id = 1; id < code->nodes.size; id++) {
		uint64_t offset = code->nodes.items[id].offset;

		if (!has_mark(code, offset, MARK_SETTLED))
			code->found[offset - code->start] = NO_NODE;
	}
	code->nodes.size = 1;
	code->pending.size = code->doubtful.size = 0;
	code->has_conflict = false;
}

/* Sure ways come first, so that a conflict shows at the doubtful one that caused it. */
static bool explore(struct analysis *code, uint64_t offset, const struct arrival *arrival)
{
	arrive(code, NO_NODE, offset, arrival);
	for (size_t done = 0; !code->has_conflict && code->budget-- > 0;) {
		if (code->pending.size)
			follow(code, code->pending.items[--code->pending.size]);
		else if (done < code->doubtful.size)
			follow_doubtful(code, code->doubtful.items[done++]);
		else
			return true;
	}
	return false;
}

/* What bears out an instruction's frame does so for those before it, and those sure to follow. */
static void spread_verification(struct analysis *code)
{
	struct node *nodes = code->nodes.items;

	nodes[1].is_verified |= code->is_called;
	for (bool changed = true; changed && code->budget > 0;) {
		changed = false;
		code->budget -= (int64_t)code->nodes.size / 8;
		for (struct node *node = nodes + code->nodes.size - 1; node > nodes; node--) {
			if (!node->is_verified &&
			    (nodes[node->next].is_verified || nodes[node->target].is_verified))
				node->is_verified = changed = true;
		}
	}
	for (struct node *node = nodes + 1; node < nodes + code->nodes.size; node++) {
		if (!node->is_verified || is_call(&node->instruction) ||
		    node->instruction.effect == X86_INDIRECT_JUMP)
			continue;
		nodes[node->next].is_verified |= node->next != NO_NODE;
		nodes[node->target].is_verified |= node->target != NO_NODE;
	}
}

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
		if (node->instruction.effect == X86_RETURN && !node->arrival.doubt)
			code->marks[code->nodes.items[1].offset - code->start] |= MARK_RETURNS;
		if (node->instruction.effect == X86_INDIRECT_JUMP &&
		    frame->heights[X86_SP] != HEIGHT_AT_ENTRY)
			add_jump(code, node);
		if (end_of(node) <= code->chunk->start || node->offset >= code->chunk->end ||
		    (code->style == CODE_WITH_FRAMES && x86_frame_has_frame_pointer(frame)))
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
	code->is_called = has_mark(code, offset, MARK_CALLED);
	while (!(is_sound = explore(code, offset, &arrival)) && code->has_conflict &&
	       code->suspect && count < MAX_ATTEMPTS) {
		dead_ends[count] = code->nodes.items[code->suspect].offset - code->start;
		code->marks[dead_ends[count++]] |= MARK_DEAD_END;
		code->has_dead_ends = true;
		forget_nodes(code);
	}
	if (is_sound) {
		spread_verification(code);
		settle(code);
		if (height == HEIGHT_AT_ENTRY && has_mark(code, offset, MARK_SETTLED))
			code->marks[offset - code->start] |= MARK_FUNCTION;
	}
	forget_nodes(code);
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
	struct analysis code = { .chunk = chunk,
				 .text = text,
				 .start = start,
				 .end = end,
				 .style = style,
				 .budget = STEPS_PER_BYTE * (int64_t)(end - start) +
					   (end - start > 256 ? SPARE_STEPS : 0),
				 .marks = marks,
				 .found = found };

	vector_resize(&code.nodes, 1);
	if (style == CODE_OF_ONE_FUNCTION)
		marks[0] = MARK_CALLED;
	mark_callees(&code);
	for (uint64_t offset = start; offset < end && code.budget > 0; offset++) {
		if (marks[offset - start] == MARK_CALLED)
			try_frame(&code, offset, x86_frame_at_entry());
	}
	try_all_unreached(&code);
	if (style == CODE_OF_ANY_KIND)
		list_functions(&code);
	vector_deinit(&code.jumps);
	vector_deinit(&code.nodes);
	vector_deinit(&code.pending);
	vector_deinit(&code.doubtful);
}
