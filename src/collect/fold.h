#pragma once

#include "collect/aggregate.h"

/*
 * Makes aggregate_bytes() at most `limit`, as far as that can be done, and keeps every sample. The
 * rarest stacks end in FRAME_FOLDED under their nearest caller that is not rare. If it is labels
 * that take the room, rare sums lose some of theirs. All ids change.
 */
void aggregate_fold(struct aggregate *aggregate, size_t limit);
