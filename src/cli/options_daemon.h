/* The daemon's own options, and their defaults. */
#pragma once

#include "cli/options.h"
#include "daemon/daemon.h"

#define DAEMON_FREQUENCY 99

extern const struct option_group daemon_option_group;

int daemon_options_of(const struct settings *settings, struct daemon_options *ret,
		      struct error *err);
