/* --repeat: the command several times over, in one profile that tells the runs apart. */
#pragma once

#include "cli/session.h"

extern const struct option_group repeat_option_group;

/* Returns the exit status. It stops at the first run that fails, and then reports nothing. */
int repeat_run(struct settings *settings, struct outputs *outputs);
