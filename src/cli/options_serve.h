/* The options of `daemon --listen`. */
#pragma once

#include "cli/options.h"

extern const struct option_group serve_option_group;
