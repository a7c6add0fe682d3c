/* Go's .gopclntab, as Go 1.18 and later write it. Any bytes are safe to pass. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"

#define GO_HEADER_BYTES 72
#define GO_MAX_INLINING 128

struct go_bytes {
	const uint8_t *data;
	size_t size;
};

/* Its parts lie in this order. Functions' names and extents need only the first and the last. */
struct go_table {
	struct go_bytes names, units, files, values, functions;
	uint32_t function_count;
	uint64_t text_start; /* 0 if it awaits relocation, and since Go 1.26 */
	uint8_t instruction_size, pointer_size;
	bool since_1_20;
};

/* Positions are offsets from the start of Go's text. */
struct go_function {
	const char *name;
	uint32_t start, end;
	uint32_t frame_sizes; /* where in `values` that table starts; 0 if there is none */
	bool sets_sp;	      /* in ways that the table does not describe */
};

/* Reads one of the tables that give a value for each of a function's instructions. */
struct go_values {
	struct cursor cursor;
	uint8_t instruction_size;
	uint32_t value;
	uint64_t start, end; /* where the value holds, from the function's start */
};

struct go_line {
	const char *function, *file;
	uint32_t line, start_line; /* the latter since Go 1.20 */
};

/* Reads only the header, and borrows the bytes. False if they are no such table. */
bool go_table_parse(struct go_bytes bytes, struct go_table *table);

/* False if the entry is corrupt. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);
/* Where the last function ends. */
uint32_t go_table_text_size(const struct go_table *table);

struct go_values go_values_from(struct go_bytes bytes, uint8_t instruction_size);
/* False at the table's end. */
bool go_values_next(struct go_values *values);

/*
 * The source of an instruction, innermost first; returns how many lines there are. Inlined calls
 * are described in `function_data`, which starts at the symbol go:func.*.
 */
size_t go_table_lines(const struct go_table *table, struct go_bytes function_data,
		      uint32_t position, struct go_line lines[GO_MAX_INLINING]);
