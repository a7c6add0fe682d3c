/* Writes the rule store while BPF programs read it. */
#pragma once

#include "base/intern.h"
#include "unwind/chunk.h"

struct store_writer {
	struct rule_store *store;
	uint32_t row_count; /* a power of two */
	uint32_t rows_used;
	bool keep_when_full; /* the owner may change it at any time */
	struct intern rules;
	/* Returns once every reader that was running has finished. */
	void (*wait_for_readers)(void *context);
	void *context;
};

size_t store_bytes(uint32_t row_count);

/* The store must be zeroed. */
void store_writer_init(struct store_writer *writer, struct rule_store *store, uint32_t row_count,
		       void (*wait_for_readers)(void *context), void *context);
void store_writer_deinit(struct store_writer *writer);

void store_writer_empty(struct store_writer *writer);

/*
 * Empties the store first if it is full: the chunks that still matter come back as misses. Under
 * `keep_when_full` it returns false instead.
 */
bool store_add_chunk(struct store_writer *writer, uint32_t file, const struct chunk *chunk);

/* NULL if the frame's chunk is not there. Valid until the next addition. */
const struct unwind_rule *store_find(const struct store_writer *writer, uint64_t frame);
