/* -I. Tables, folded stacks and JSON get a report for each interval, other formats the whole run.
 */
#pragma once

#include "cli/settings.h"

/* Returns the exit status. */
int intervals_run(struct settings *settings);
