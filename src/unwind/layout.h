/* Where an ELF file keeps its code and its unwind data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct extent {
	uint64_t offset, size; /* in the file; a size of 0 means that there is none */
	uint64_t address;
};

struct layout {
	bool is_go;
	VECTOR(struct extent) code;
	struct extent eh_frame, debug_frame;
	bool debug_frame_compressed;
	struct extent lazy_plt, plain_plts[3];
	struct extent init, fini;
};

/* Leaves out whatever is missing or corrupt. */
void layout_read(struct layout *layout, int fd);
void layout_deinit(struct layout *layout);

/* Succeeds if the whole range is code. */
bool layout_code_offset(const struct layout *layout, uint64_t address, uint64_t size,
			uint64_t *offset);
