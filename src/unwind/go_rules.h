/* Rules for Go's code, from the frame sizes that its runtime unwinds with. */
#pragma once

#include "elf/object_symbols.h"
#include "unwind/chunk.h"

enum go_role {
	GO_ORDINARY,
	GO_ROOT,
	GO_SETS_SP,
	GO_CALLS_ON_SYSTEM_STACK,
	GO_IRREGULAR,
};

struct go_entry {
	uint64_t start, frame_sizes; /* file offsets */
	uint32_t size;
	enum go_role role;
};

/* In the order of the code. */
typedef VECTOR(struct go_entry) go_index;

/* Stays empty if the tables are corrupt, or from before Go 1.18. */
void go_index_read(go_index *index, const struct elf_file *elf);

/* Code that the index lacks is taken to keep frame pointers. */
void set_go_rules(struct chunk *chunk, struct nearby_symbols *symbols, const go_index *index);
