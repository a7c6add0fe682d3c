#include "unwind/chunk.h"

#include <string.h>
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

uint16_t chunk_rule_id(struct chunk *chunk, struct unwind_rule rule)
{
	uint32_t id;

	if (intern_find(&chunk->rules, &rule, sizeof(rule), &id))
		return id;
	return chunk->rules.count < MAX_CHUNK_RULES - 1
		       ? intern_add(&chunk->rules, &rule, sizeof(rule))
		       : add_kind(chunk, RULE_UNSUPPORTED);
}

/* Rows are some fifty bytes long, so they are painted and read by the word. */
#define IDS_PER_WORD 4

static uint64_t word_of(uint16_t id)
{
	return id * 0x0001000100010001ULL;
}

void chunk_paint_id(struct chunk *chunk, uint64_t start, uint64_t end, uint16_t id)
{
	uint64_t word = word_of(id);

	start = MAX(start, chunk->start);
	end = MIN(end, chunk->end);
	for (; start < end && end - start >= IDS_PER_WORD; start += IDS_PER_WORD)
		memcpy(&chunk->rule_at[start % CHUNK_BYTES], &word, sizeof(word));
	for (; start < end; start++)
		chunk->rule_at[start % CHUNK_BYTES] = id;
}

uint32_t chunk_row_end(const struct chunk *chunk, uint32_t start)
{
	uint64_t word = word_of(chunk->rule_at[start]);
	uint32_t end = start + 1;

	while (end + IDS_PER_WORD <= CHUNK_BYTES &&
	       !memcmp(&chunk->rule_at[end], &word, sizeof(word)))
		end += IDS_PER_WORD;
	while (end < CHUNK_BYTES && chunk->rule_at[end] == chunk->rule_at[start])
		end++;
	return end;
}

void chunk_paint(struct chunk *chunk, uint64_t start, uint64_t end, struct unwind_rule rule)
{
	if (MAX(start, chunk->start) < MIN(end, chunk->end))
		chunk_paint_id(chunk, start, end, chunk_rule_id(chunk, rule));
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
