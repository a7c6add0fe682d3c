/* A file's functions, from every source of names that it and its debug file have. */
#pragma once

#include "elf/object_file.h"
#include "elf/symbol_table.h"

/* `debug` may hold no file. False, and `table` stays as it is, if the file has changed. */
bool object_symbols_read(const struct object_file *object, const struct held_file *debug,
			 struct symbol_table *table);

/* For unwinding code without CFI, which most files have in one or two places. */
struct nearby_symbols {
	const struct object_file *object;
	struct symbol_table table;
	uint64_t from, to; /* what the table covers */
	int reads;
};

/* Reads only the symbols round the offset, until that has been needed several times. */
bool nearby_symbols_find(struct nearby_symbols *nearby, uint64_t offset, struct symbol *symbol);
