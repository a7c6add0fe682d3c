#pragma once

#include "elf/object_symbols.h"
#include "unwind/chunk.h"
#include "unwind/fde.h"

/*
 * Python's greenlets take turns on the thread's own stack. Above a greenlet's first function lies
 * whatever its parent has left there since, so a walk must end at that function.
 */
void set_greenlet_roots(struct chunk *chunk, struct nearby_symbols *symbols,
			const struct fde_list *list);
