#include "unwind/chunk.h"

#include <sys/param.h>

#include "base/alloc.h"

static uint32_t add_kind(struct chunk *chunk, enum rule_kind kind)
{
	struct unwind_rule rule = { .kind = kind };

	return intern_add(&chunk->rules, &rule, sizeof(rule));
}

struct chunk *chunk_new(uint64_t offset)
{
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));

	chunk->start = offset - offset % CHUNK_BYTES;
	chunk->end = chunk->start + CHUNK_BYTES;
	chunk->rules = INTERN_FIXED(struct unwind_rule);
	add_kind(chunk, RULE_NONE);
	return chunk;
}

void chunk_free(struct chunk *chunk)
{
	if (chunk)
		intern_deinit(&chunk->rules);
	free(chunk);
}

void chunk_paint(struct chunk *chunk, uint64_t start, uint64_t end, struct unwind_rule rule)
{
	uint32_t id;

	start = MAX(start, chunk->start);
	end = MIN(end, chunk->end);
	if (start >= end)
		return;
	if (!intern_find(&chunk->rules, &rule, sizeof(rule), &id))
		id = chunk->rules.count < MAX_CHUNK_RULES - 1
			     ? intern_add(&chunk->rules, &rule, sizeof(rule))
			     : add_kind(chunk, RULE_UNSUPPORTED);
	for (uint64_t offset = start; offset < end; offset++)
		chunk->rule_at[offset % CHUNK_BYTES] = id;
}

void chunk_paint_kind(struct chunk *chunk, uint64_t start, uint64_t end, enum rule_kind kind)
{
	chunk_paint(chunk, start, end, (struct unwind_rule){ .kind = kind });
}

void chunk_paint_trampoline(struct chunk *chunk, uint64_t start, uint64_t end)
{
	chunk_paint_kind(chunk, start, end, RULE_SIGNAL);
	chunk_paint(chunk, end, end + 1, (struct unwind_rule){ .kind = RULE_SIGNAL, .addend = -1 });
}

const struct unwind_rule *chunk_rule(const struct chunk *chunk, uint64_t offset)
{
	return intern_key(&chunk->rules, chunk->rule_at[offset % CHUNK_BYTES], NULL);
}
