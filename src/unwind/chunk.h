/* The rule of every byte in one chunk of a file. Later rules are painted over earlier ones. */
#pragma once

#include "base/cleanup.h"
#include "base/intern.h"
#include "rule_store.h"

/* Real code needs a few hundred. Further ones become RULE_UNSUPPORTED. */
#define MAX_CHUNK_RULES 1024

#define INSTRUCTION_STEP (ARCH_X86_64 ? 1 : 4)

struct chunk {
	uint64_t start, end; /* file offsets */
	struct intern rules;
	uint16_t rule_at[CHUNK_BYTES];
};

/* The chunk that holds the offset, with RULE_NONE throughout. */
struct chunk *chunk_new(uint64_t offset);
void chunk_free(struct chunk *chunk);

/* The range may reach outside the chunk. */
void chunk_paint(struct chunk *chunk, uint64_t start, uint64_t end, struct unwind_rule rule);
void chunk_paint_kind(struct chunk *chunk, uint64_t start, uint64_t end, enum rule_kind kind);
/* In two steps, for a rule that many ranges share. */
uint16_t chunk_rule_id(struct chunk *chunk, struct unwind_rule rule);
void chunk_paint_id(struct chunk *chunk, uint64_t start, uint64_t end, uint16_t id);
/* Also paints the byte after it, where a task is while its last instruction, sigreturn, runs. */
void chunk_paint_trampoline(struct chunk *chunk, uint64_t start, uint64_t end);

const struct unwind_rule *chunk_rule(const struct chunk *chunk, uint64_t offset);
/* Where the rule next changes, or CHUNK_BYTES. Both count from the chunk's start. */
uint32_t chunk_row_end(const struct chunk *chunk, uint32_t start);

/* The rule in a function that has pushed this many words, and saved nothing that we follow. */
static inline struct unwind_rule after_pushes(int words)
{
	if (ARCH_ARM64)
		return (struct unwind_rule){ .kind = RULE_REGISTER,
					     .base = REG_SP,
					     .flags = RULE_RA_IN_REGISTER,
					     .ra_slot = REG_RA };
	return (struct unwind_rule){
		.kind = RULE_SP, .base = REG_SP, .cfa_offset = 8 + 8 * words, .ra_slot = -1
	};
}

DEFINE_AUTO_FREE(chunk)
