/* What bpfprof and the library that it preloads for --heap agree on. */
#pragma once

/* bpfprof overwrites this number in the file with the interval. */
#define PRELOAD_INTERVAL_MARK 0x6c61767265746e69ULL

/* Functions that do nothing, and are probed. */
#define PRELOAD_ALLOCATED "bpfprof_allocated" /* (result, block, size), by a tail call */
#define PRELOAD_RELEASING "bpfprof_releasing" /* (block) */
#define PRELOAD_KEPT "bpfprof_kept"	      /* (block), which was not released after all */
