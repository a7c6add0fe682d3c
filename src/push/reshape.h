/* A window in the shape that suits Pyroscope. */
#pragma once

#include "profile/profile.h"

/* Of a deeper stack the server would drop the leaf, and not say so. */
#define MAX_PUSHED_DEPTH 1000

/* Without a PMU, `-e cycles,cpu-clock` measures one thing twice, and a server would add both. */
bool repeats_earlier_event(const struct profile *window, uint32_t index);

/*
 * The server makes a series of each set of labels and allows few, so a task keeps only its unit and
 * container, and its command becomes the root frame. A stack that is too deep loses its outer
 * frames to [truncated], and `*cut` tells whether one did. Of events that measure the same only the
 * first stays.
 */
struct profile *reshape_for_push(const struct profile *window, bool *cut);
