/*
 * One unit's line table, read as a stream. libdw keeps every row that it has read, and sorts the
 * rows of discarded functions, which linkers move to address 0, in among those of real code.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct dwarf_section {
	const uint8_t *bytes;
	size_t size;
};

struct line_sections {
	struct dwarf_section lines, strings, line_strings;
};

struct line_span {
	uint64_t from, to;
	uint64_t file;
	uint32_t line, discriminator;
};

/* NULL if the table is corrupt. `directory` is the unit's, or NULL. Everything is borrowed. */
struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *directory);
void line_table_free(struct line_table *table);
DEFINE_AUTO_FREE(line_table)

/* Passes over the sequences that start below `code_start`. */
void line_table_scan(const struct line_table *table, uint64_t code_start,
		     void (*visit)(void *context, const struct line_span *span), void *context);

/* "" if there is no such file. It lives as long as the table. */
const char *line_table_path(struct line_table *table, uint64_t file);
