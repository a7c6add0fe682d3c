/* The metrics that are added up from closed windows: samples, losses and the hottest functions. */
#pragma once

#include <stdio.h>

#include "daemon/daemon.h"

#define HOTTEST_FUNCTIONS 20 /* of each event */

struct window_sums *window_sums_new(void);
void window_sums_free(struct window_sums *sums);
DEFINE_AUTO_FREE(window_sums)

window_subscriber window_sums_add;

/* 0 before the first window. */
uint64_t window_sums_last_end_ns(struct window_sums *sums);

/* Holds up window_sums_add() meanwhile, so `out` must never wait. */
void window_sums_print(struct window_sums *sums, FILE *out);
