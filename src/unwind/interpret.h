#pragma once

#include "unwind/chunk.h"
#include "unwind/fde_index.h"

/* Paints the rules of the FDEs that overlap the chunk. */
void interpret_fdes(struct chunk *chunk, const struct fde_index *index);
