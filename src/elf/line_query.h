/* The instructions whose source is wanted, and the answers that DWARF and Go's tables give. */
#pragma once

#include "base/intern.h"

struct queried_place {
	uint64_t address;
	uint32_t offset; /* in the file */
	bool answered;
	const char *shared_symbol; /* its symbol, if the code has other names too */
};

struct source_position {
	uint32_t line;		/* 0 if unknown */
	uint32_t start_line;	/* of its function; 0 if unknown */
	uint32_t discriminator; /* DWARF's, which tells the blocks of one line apart */
};

/* A row with this offset has the name, the directory and the key of a .dwo file that is missing. */
#define SPLIT_FILE_WANTED UINT32_MAX

/* The rows of one offset are adjacent, innermost first. The last has no name: it is the symbol. */
struct line_row {
	uint32_t offset;
	uint32_t name, file; /* in `strings` */
	struct source_position position;
};

struct line_query {
	VECTOR(struct queried_place) places; /* by address */
	struct intern strings;
	VECTOR(struct line_row) rows;
};

static inline void line_query_answer(struct line_query *query, struct queried_place *place,
				     const char *name, const char *file,
				     struct source_position position)
{
	uint32_t name_id = intern_add_string(&query->strings, name);
	uint32_t file_id = intern_add_string(&query->strings, file);

	vector_push(&query->rows, (struct line_row){ place->offset, name_id, file_id, position });
	place->answered = true;
}
