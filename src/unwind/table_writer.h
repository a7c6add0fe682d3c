/* Writes the unwind table while BPF programs read it. */
#pragma once

#include "base/intern.h"
#include "unwind/chunk.h"

struct table_writer {
	struct unwind_table *table;
	uint32_t row_count; /* a power of two */
	uint32_t rows_used;
	bool keep_when_full; /* the owner may change it at any time */
	struct intern rules;
	/* Returns once every reader that was running has finished. */
	void (*wait_for_readers)(void *context);
	void *context;
};

size_t unwind_table_bytes(uint32_t row_count);

/* The table must be zeroed. */
void table_writer_init(struct table_writer *writer, struct unwind_table *table, uint32_t row_count,
		       void (*wait_for_readers)(void *context), void *context);
void table_writer_deinit(struct table_writer *writer);

void table_writer_empty(struct table_writer *writer);

/*
 * Adds the frame's chunk, or where room is short its rules near the frame. Empties the table first
 * if it is full: the chunks that still matter are asked for again. Under `keep_when_full` it
 * returns false instead.
 */
bool table_writer_add_chunk(struct table_writer *writer, uint64_t frame, const struct chunk *chunk);

/* NULL if the frame's rule is not there. Valid until the next addition. */
const struct unwind_rule *table_writer_find(const struct table_writer *writer, uint64_t frame);
