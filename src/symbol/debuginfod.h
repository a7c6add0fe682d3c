/* Debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include <stdbool.h>

/* A zeroed one is ready. */
struct debuginfod {
	bool given_up; /* after one time-out or a missing library, so that files do not add up */
};

bool debuginfod_usable(const struct debuginfod *debuginfod);
/* Returns the open file, which has yet to be matched, or -1. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);
