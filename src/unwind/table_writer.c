#include "unwind/table_writer.h"

#include <string.h>
#include <sys/param.h>

/*
 * A file that is sampled in one place would take thousands of rows for nothing. So the last quarter
 * of the table first gets only this much of a chunk, and the rest if that is asked for too.
 */
#define PART_BYTES 2048

size_t unwind_table_bytes(uint32_t row_count)
{
	return sizeof(struct unwind_table) + row_count * sizeof(union rule_row);
}

void table_writer_init(struct table_writer *writer, struct unwind_table *table, uint32_t row_count,
		       void (*wait_for_readers)(void *context), void *context)
{
	*writer = (struct table_writer){ .table = table,
					 .row_count = row_count,
					 .rules = INTERN_FIXED(struct unwind_rule),
					 .wait_for_readers = wait_for_readers,
					 .context = context };
}

void table_writer_deinit(struct table_writer *writer)
{
	intern_deinit(&writer->rules);
}

void table_writer_empty(struct table_writer *writer)
{
	for (size_t i = 0; i < UNWIND_TABLE_CHUNKS; i++)
		__atomic_store_n(&writer->table->slots[i], 0, __ATOMIC_RELAXED);
	writer->wait_for_readers(writer->context);
	writer->rows_used = 0;
	intern_deinit(&writer->rules);
}

/* The chunk's own, or else a free one. */
static __u64 *slot_for(struct table_writer *writer, uint64_t chunk)
{
	for (uint32_t probe = 0; probe < UNWIND_TABLE_PROBES; probe++) {
		__u64 *slot = &writer->table->slots[chunk_slot(chunk, probe)];

		if (!*slot || *slot >> GROUP_BITS == chunk)
			return slot;
	}
	return NULL;
}

typedef VECTOR(union rule_row) row_vector;

/* The chunk's index, and the rows of a part of it with its own numbers for the rules. */
static void list_rows(const struct chunk *chunk, uint32_t from, uint32_t to, row_vector *rows)
{
	vector_resize(rows, CHUNK_SLICES);
	for (size_t i = 0; i < chunk->rows.size; i++) {
		const struct chunk_row *row = &chunk->rows.items[i];
		uint32_t start = MAX(row->start, from);
		uint32_t end = MIN(i + 1 < chunk->rows.size ? row[1].start : CHUNK_BYTES, to);

		if (start >= end)
			continue;
		for (uint32_t slice = start >> SLICE_BITS; slice << SLICE_BITS < end; slice++) {
			if (!rows->items[slice].slice.count++)
				rows->items[slice].slice.first = rows->size - CHUNK_SLICES;
		}
		vector_push(rows, (union rule_row){ .start = start, .rule = row->rule });
	}
}

bool table_writer_add_chunk(struct table_writer *writer, uint64_t frame, const struct chunk *chunk)
{
	uint64_t key = chunk_of(frame);
	const __u64 *slot = slot_for(writer, key);
	bool in_part = slot && !*slot && writer->rows_used > writer->row_count / 4 * 3 &&
		       chunk->rows.size > CHUNK_SLICES;
	uint32_t from = in_part ? frame % CHUNK_BYTES / PART_BYTES * PART_BYTES : 0;
	uint16_t stored_rule[MAX_CHUNK_RULES];
	auto_vector row_vector rows = { 0 };

	list_rows(chunk, from, in_part ? from + PART_BYTES : CHUNK_BYTES, &rows);
	if (writer->rows_used + rows.size > writer->row_count ||
	    writer->rules.count + chunk->rules.size > UNWIND_TABLE_RULES || !slot) {
		if (writer->keep_when_full)
			return false;
		table_writer_empty(writer);
	}

	for (uint32_t i = 0; i < chunk->rules.size; i++) {
		const struct unwind_rule *rule = &chunk->rules.items[i];
		uint32_t unused = writer->rules.count;

		stored_rule[i] = intern_add(&writer->rules, rule, sizeof(*rule));
		if (stored_rule[i] == unused)
			writer->table->rules[unused] = *rule;
	}

	for (size_t i = CHUNK_SLICES; i < rows.size; i++)
		rows.items[i].rule = stored_rule[rows.items[i].rule];
	memcpy(&writer->table->rows[writer->rows_used], rows.items,
	       rows.size * sizeof(*rows.items));
	__atomic_store_n(slot_for(writer, key), key << GROUP_BITS | writer->rows_used / ROW_GROUP,
			 __ATOMIC_RELEASE);
	writer->rows_used += roundup(rows.size, ROW_GROUP);
	return true;
}

const struct unwind_rule *table_writer_find(const struct table_writer *writer, uint64_t frame)
{
	return unwind_table_find(writer->table, writer->row_count - 1, frame);
}
