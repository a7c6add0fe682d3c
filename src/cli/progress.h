/* A line on the terminal that shows how sampling is going. */
#pragma once

#include "cli/settings.h"

/* Whether stderr is a terminal that can rewrite a line. */
bool progress_possible(void);

/* `duration_ns` is 0 if there is no limit. In a background job these print nothing. */
void progress_show(uint64_t elapsed_ns, uint64_t duration_ns, struct recorder_progress progress);
void progress_clear(void);
