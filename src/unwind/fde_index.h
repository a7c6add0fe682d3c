/* Finds the FDEs of a range of code, in a file's .eh_frame and .debug_frame. */
#pragma once

#include "elf/eh_frame_hdr.h"
#include "unwind/fde.h"

struct fde_table {
	struct frame_section section;
	/* If the linker's table is sound, it stays in the file and `keys` has only a sample. */
	struct eh_frame_hdr header;
	fde_keys keys; /* sorted */
};

struct fde_index {
	const struct layout *layout;
	struct fde_table eh_frame, debug_frame;
};

/* The layout and `debug_fd`, which may be -1, are borrowed. */
void fde_index_init(struct fde_index *index, const struct layout *layout, int debug_fd);
void fde_index_deinit(struct fde_index *index);
size_t fde_index_bytes(const struct fde_index *index);

/*
 * Fills an empty list with the FDEs that overlap the range of offsets, and their neighbour on each
 * side, sorted and disjoint. Corrupt ones are left out. Changes nothing, so threads may share it.
 */
void fde_index_list(const struct fde_index *index, uint64_t from, uint64_t to,
		    struct fde_list *list);
