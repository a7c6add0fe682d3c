#include "unwind/flow.h"

#include "unwind/callees.h"

#define FUNCTION_ALIGNMENT 16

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

	if (height == expected && height != HEIGHT_UNKNOWN) {
		code->nodes.items[from].is_verified = true;
		code->returns |= !arrival->doubt;
	} else if (height_is_known(height) && height_is_known(expected)) {
		note_conflict(code, arrival->doubt);
	}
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
		/* Another function's jump may have a frame of the same size. */
		if (code->is_case && code->saves[offset - code->start] != saves_of(&arrival->frame))
			note_conflict(code, arrival->doubt);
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
						     !code_has_frames(code->style);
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
		/* Only a private routine may do that. This is rather the middle of some function.
		 */
		if (!code->is_called && x86_frame_has_lost_register(&after.frame)) {
			note_conflict(code, after.doubt);
			return;
		}
		reached = effect >= X86_BRANCH ? arrive(code, id, target, &after) : NO_NODE;
		code->nodes.items[id].target = reached;
		reached = effect != X86_JUMP ? arrive(code, id, end_of(&node), &after) : NO_NODE;
		code->nodes.items[id].next = reached;
	}
}

/* Whether the call has arguments on the stack, which the code after it does not take off. */
static bool keeps_arguments(const struct analysis *code, const struct node *call)
{
	const struct node *before = &code->nodes.items[call->arrival.doubt];
	struct x86_instruction next;

	if (!call->arrival.doubt ||
	    call->arrival.frame.heights[X86_SP] <= before->arrival.frame.heights[X86_SP])
		return false;
	for (uint64_t offset = end_of(call); offset < end_of(call) + 16; offset += next.size) {
		next = text_decode(code->text, offset);
		if (next.effect == X86_POP ||
		    (next.effect == X86_SUM && next.reg == X86_SP && next.number > 0))
			return false;
		if (next.effect >= X86_CALL)
			break;
	}
	return true;
}

static void follow_doubtful(struct analysis *code, uint32_t id)
{
	const struct node *node = &code->nodes.items[id];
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
	if ((code->has_dead_ends && is_padded) || keeps_arguments(code, node))
		after.is_aligned = false;

	uint32_t reached = arrive(code, id, end_of(node), &after);

	code->nodes.items[id].next = reached;
}

void flow_forget(struct analysis *code)
{
	for (size_t id = 1; id < code->nodes.size; id++) {
		uint64_t offset = code->nodes.items[id].offset;

		if (!has_mark(code, offset, MARK_SETTLED))
			code->found[offset - code->start] = NO_NODE;
	}
	code->nodes.size = 1;
	code->pending.size = code->doubtful.size = 0;
	code->returns = code->has_conflict = false;
}

/* Sure ways come first, so that a conflict shows at the doubtful one that caused it. */
bool flow_explore(struct analysis *code, uint64_t offset, const struct arrival *arrival)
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
void flow_spread_verification(struct analysis *code)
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
