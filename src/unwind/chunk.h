/* The unwind rules of one chunk of a file, as rows. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/vector.h"
#include "unwind_table.h"

/* Real code needs a few hundred. Further ones become RULE_UNSUPPORTED. */
#define MAX_CHUNK_RULES 1024
#define CHUNK_RULE_SLOT_BITS 11

#define INSTRUCTION_STEP (ARCH_X86_64 ? 1 : 4)

/* The rule holds from `start`, which counts from the chunk's, up to the next row's. */
struct chunk_row {
	uint16_t start, rule;
};

struct derived_function {
	uint64_t start, end;
};

struct chunk {
	uint64_t start, end; /* file offsets */
	/* Sorted. The first starts at 0, and neighbours have different rules. */
	VECTOR(struct chunk_row) rows;
	VECTOR(struct unwind_rule) rules;	   /* distinct */
	uint16_t slots[1 << CHUNK_RULE_SLOT_BITS]; /* a hash table of the rules' ids, plus 1 */
	VECTOR(struct derived_function) functions; /* that have no FDE */
};

/* The chunk that holds the offset, with RULE_NONE throughout. */
struct chunk *chunk_new(uint64_t offset);
void chunk_free(struct chunk *chunk);

/* Replaces the rules of a range, which may reach outside the chunk. */
void chunk_set_range(struct chunk *chunk, uint64_t start, uint64_t end, struct unwind_rule rule);
void chunk_set_kind(struct chunk *chunk, uint64_t start, uint64_t end, enum rule_kind kind);
/* Also sets the byte after it, where a task is while its last instruction, sigreturn, runs. */
void chunk_set_trampoline(struct chunk *chunk, uint64_t start, uint64_t end);

const struct unwind_rule *chunk_rule(const struct chunk *chunk, uint64_t offset);

_Static_assert(offsetof(struct unwind_rule, bx_slot) == 8 &&
		       offsetof(struct unwind_rule, index) == 15,
	       "chunk_rule_slot() spells out the fields");

/* Not an intern table: this is looked up for each of a large library's million rows. */
static inline uint16_t *chunk_rule_slot(struct chunk *chunk, struct unwind_rule rule)
{
	/* By arithmetic: to load as words what was just stored as fields would stall the CPU. */
	uint64_t low = (uint32_t)rule.cfa_offset | (uint64_t)(uint16_t)rule.ra_slot << 32 |
		       (uint64_t)(uint16_t)rule.fp_slot << 48;
	uint64_t high = (uint16_t)rule.bx_slot | (uint64_t)(uint16_t)rule.addend << 16 |
			(uint64_t)rule.kind << 32 | (uint64_t)rule.flags << 40 |
			(uint64_t)rule.base << 48 | (uint64_t)rule.index << 56;
	uint64_t hash = (low ^ hash_seed) * 0x9e3779b97f4a7c15ULL + high * 0xd6e8feb86659fd93ULL;

	for (uint64_t i = hash >> (64 - CHUNK_RULE_SLOT_BITS);; i++) {
		uint16_t *slot = &chunk->slots[i % (1 << CHUNK_RULE_SLOT_BITS)];
		uint64_t held[2];

		if (!*slot)
			return slot;
		memcpy(held, &chunk->rules.items[*slot - 1], sizeof(held));
		if (held[0] == low && held[1] == high)
			return slot;
	}
}

uint16_t chunk_add_rule(struct chunk *chunk, struct unwind_rule rule);
uint16_t chunk_kind_id(struct chunk *chunk, enum rule_kind kind);

/* Its index in `rules`, to which it is added if need be. */
static inline uint16_t chunk_rule_id(struct chunk *chunk, struct unwind_rule rule)
{
	uint16_t slot = *chunk_rule_slot(chunk, rule);

	return slot ? slot - 1 : chunk_add_rule(chunk, rule);
}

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
