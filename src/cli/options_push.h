/* The daemon's options for pushing. */
#pragma once

#include "cli/options.h"

extern const struct option_group push_option_group;

/* Once all options are read. */
int push_options_settle(struct push_options *options, struct error *err);
