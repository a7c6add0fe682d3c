/* Debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. Keep one for the whole run, so that time-outs do not add up. */
struct debuginfod {
	uint64_t paused_until_ns;
	unsigned int time_outs;
};

bool debuginfod_usable(const struct debuginfod *debuginfod);
/* Returns the open file, which has yet to be matched, or -1. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);
