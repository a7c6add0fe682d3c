#include "unwind/chunk.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/search.h"

#define USUAL_RULES 128

struct chunk *chunk_new(uint64_t offset)
{
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));

	chunk->start = offset - offset % CHUNK_BYTES;
	chunk->end = chunk->start + CHUNK_BYTES;
	vector_reserve(&chunk->rules, USUAL_RULES);
	vector_push(&chunk->rows, (struct chunk_row){ 0, chunk_kind_id(chunk, RULE_NONE) });
	return chunk;
}

void chunk_free(struct chunk *chunk)
{
	if (!chunk)
		return;
	vector_deinit(&chunk->rows);
	vector_deinit(&chunk->rules);
	vector_deinit(&chunk->functions);
	free(chunk);
}

uint16_t chunk_add_rule(struct chunk *chunk, struct unwind_rule rule)
{
	if (chunk->rules.size >= MAX_CHUNK_RULES - 1)
		rule = (struct unwind_rule){ .kind = RULE_UNSUPPORTED };

	uint16_t *slot = chunk_rule_slot(chunk, rule);

	if (!*slot) {
		vector_push(&chunk->rules, rule);
		*slot = chunk->rules.size;
	}
	return *slot - 1;
}

uint16_t chunk_kind_id(struct chunk *chunk, enum rule_kind kind)
{
	return chunk_rule_id(chunk, (struct unwind_rule){ .kind = kind });
}

/* `from` and `to` count from the chunk's start. */
static void replace_rows(struct chunk *chunk, uint32_t from, uint32_t to, uint16_t id)
{
	const struct chunk_row *rows = chunk->rows.items;
	size_t size = chunk->rows.size, count = 0;
	size_t first = partition_point(i, 0, size, rows[i].start < from);
	size_t kept = partition_point(i, first, size, rows[i].start <= to);
	struct chunk_row fresh[2];

	if (!first || rows[first - 1].rule != id)
		fresh[count++] = (struct chunk_row){ from, id };
	if (to < CHUNK_BYTES && rows[kept - 1].rule != id)
		fresh[count++] = (struct chunk_row){ to, rows[kept - 1].rule };

	vector_reserve(&chunk->rows, size + count);
	memmove(chunk->rows.items + first + count, chunk->rows.items + kept,
		(size - kept) * sizeof(*fresh));
	memcpy(chunk->rows.items + first, fresh, count * sizeof(*fresh));
	chunk->rows.size = first + count + size - kept;
}

void chunk_set_range(struct chunk *chunk, uint64_t start, uint64_t end, struct unwind_rule rule)
{
	start = MAX(start, chunk->start);
	end = MIN(end, chunk->end);
	if (start < end)
		replace_rows(chunk, start - chunk->start, end - chunk->start,
			     chunk_rule_id(chunk, rule));
}

void chunk_set_kind(struct chunk *chunk, uint64_t start, uint64_t end, enum rule_kind kind)
{
	chunk_set_range(chunk, start, end, (struct unwind_rule){ .kind = kind });
}

void chunk_set_trampoline(struct chunk *chunk, uint64_t start, uint64_t end)
{
	chunk_set_kind(chunk, start, end, RULE_SIGNAL);
	chunk_set_range(chunk, end, end + 1,
			(struct unwind_rule){ .kind = RULE_SIGNAL, .addend = -1 });
}

const struct unwind_rule *chunk_rule(const struct chunk *chunk, uint64_t offset)
{
	const struct chunk_row *rows = chunk->rows.items;
	size_t next =
		partition_point(i, 1, chunk->rows.size, rows[i].start <= offset % CHUNK_BYTES);

	return &chunk->rules.items[rows[next - 1].rule];
}
