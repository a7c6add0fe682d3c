#pragma once

#include "unwind/chunk.h"
#include "unwind/fde.h"

/* Runs the FDEs' instructions. Their rules replace those that the chunk had for their code. */
void interpret_fdes(struct chunk *chunk, const struct fde_list *list);
