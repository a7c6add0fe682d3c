/* Follows x86-64 code from one place along all its paths, for derive.c. */
#pragma once

#include "unwind/derive.h"
#include "unwind/x86_frame.h"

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
	int32_t *found;	 /* the stack's height if it is settled, else its node */
	uint16_t *saves; /* if it is settled: by saves_of() */

	VECTOR(struct table_jump) jumps; /* sorted */

	/* Of the code being followed. */
	VECTOR(struct node) nodes;
	VECTOR(uint32_t) pending, doubtful;
	bool is_called, is_case;
	bool returns, has_dead_ends, has_conflict;
	uint32_t suspect; /* the node that may be to blame for it */
};

static inline bool is_inside(const struct analysis *code, uint64_t offset)
{
	return offset >= code->start && offset < code->end;
}

static inline bool has_mark(const struct analysis *code, uint64_t offset, enum byte_mark mark)
{
	return is_inside(code, offset) && code->marks[offset - code->start] & mark;
}

static inline bool is_call(const struct x86_instruction *instruction)
{
	return instruction->effect == X86_CALL || instruction->effect == X86_INDIRECT_CALL;
}

/* A digest of where the caller's registers are saved. */
static inline uint16_t saves_of(const struct x86_frame *frame)
{
	return (uint32_t)frame->preserved[0].slot / 8 * 251 +
	       (uint32_t)frame->preserved[1].slot / 8;
}

static inline uint64_t end_of(const struct node *node)
{
	return node->offset + node->instruction.size;
}

void flow_forget(struct analysis *code);
/* Makes the nodes that can be reached. False at a conflict, or when the budget is spent. */
bool flow_explore(struct analysis *code, uint64_t offset, const struct arrival *arrival);
void flow_spread_verification(struct analysis *code);
