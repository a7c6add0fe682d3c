#pragma once

#include "elf/object_symbols.h"
#include "unwind/chunk.h"
#include "unwind/fde.h"

/* Sets rules for the code that no FDE describes, as far as the code itself shows them. */
void set_gap_rules(struct chunk *chunk, struct nearby_symbols *symbols, const struct layout *layout,
		   const struct fde_list *list);

/* Where the code shows more than such an FDE says, that replaces its rules. */
void correct_rough_fdes(struct chunk *chunk, const struct layout *layout,
			const struct fde_list *list);
