/* The two formats in which JITs name their code. Any bytes are safe to give. */
#pragma once

#include <sys/types.h>

#include "runtime/perf_map/jit_table.h"

/* A piece of a file. It starts where the parser asked to go on. */
struct jit_piece {
	const char *bytes;
	size_t size;
	bool starts_file;
	bool ends_file;		  /* for good: a last line needs no newline */
	bool shares_our_clock;	  /* so timestamps may be used */
	struct time_span written; /* when, for code without a timestamp */
};

/*
 * Each adds the whole entries to the table, and returns how far to go on, or -1 if this is not
 * its format. For a jitdump that may be past the piece, since the code itself is skipped.
 */
typedef ssize_t jit_parser(const struct jit_piece *piece, struct jit_table *table);

jit_parser jit_parse_map, jit_parse_dump;

/* Whether the jitdump that starts with these bytes takes its timestamps from the CPU's counter. */
bool jit_dump_counts_cycles(const char *bytes, size_t size);
