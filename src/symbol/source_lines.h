/* The inlined functions and source lines of one binary's instructions, each looked up once. */
#pragma once

#include "elf/line_query.h"
#include "sandbox/worker.h"
#include "symbol/binary.h"

struct source_files {
	const struct object_file *object;
	const struct symbol_table *symbols;
	int dwarf_fd, shared_dwarf_fd; /* or -1 */
};

struct source_run {
	uint32_t first, count; /* in `rows` */
};

/* A zeroed one is empty. */
struct source_lines {
	struct intern offsets;
	VECTOR(struct source_run) runs; /* of `offsets` */
	VECTOR(struct line_row) rows;
	struct intern strings;
};

void source_lines_deinit(struct source_lines *lines);
size_t source_lines_bytes(const struct source_lines *lines);

/* Replaces `missing` with those of the offsets that have not been looked up. */
void source_lines_find_missing(const struct source_lines *lines, const uint64_t *offsets,
			       size_t count, offset_list *missing);
/* Has a worker read the files. Its reply is for source_lines_add(), if they have not changed. */
enum worker_result source_lines_read(const struct source_files *files, const offset_list *offsets,
				     uint64_t deadline_ns, byte_vector *reply);
/* False if the worker could not read the DWARF. */
bool source_lines_add(struct source_lines *lines, const offset_list *offsets,
		      const byte_vector *reply);

bool source_lines_get(const struct source_lines *lines, uint64_t offset, size_t depth,
		      struct source_line *line);
