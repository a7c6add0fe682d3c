/* Making a profile smaller without losing a sample. */
#pragma once

#include "profile/builder.h"

/* In folding, a key keeps one value for so much of the limit, and never fewer than this. */
#define BYTES_PER_VALUE 4096
#define LEAST_VALUES 32
/* With fewer, the old slices would all become one, so stacks are folded instead. */
#define LEAST_SLICES_PER_SUM 8

/*
 * Returns a builder with the profile's events, in which the rarest subtrees have become a leaf
 * [folded] under their callers, until it takes at most `max_bytes`. Each event counts those samples
 * in `folded`, and every stack that stays keeps its total. Rare values of labels become [other],
 * and old slices coarser. Tasks are never dropped, so very many of them can keep it above the
 * limit. `newly_folded` has an item for each event.
 */
struct profile_builder *profile_fold(const struct profile *profile, size_t max_bytes,
				     uint64_t *newly_folded);
