#pragma once

#include "unwind/chunk.h"
#include "unwind/fde_index.h"

/*
 * libdw runs an FDE from its start for every row, so work grows with the square of its length. It
 * is counted in bytes of instructions run; 2^24 take about a tenth of a second.
 */
#define MAX_CHUNK_WORK (1 << 24)
#define MAX_FILE_WORK (1 << 28)

/* Paints the rules of the FDEs that overlap the chunk, and takes the work from the file's budget.
 */
void interpret_fdes(struct chunk *chunk, const struct fde_index *index, int64_t *budget);
