#pragma once

#include "cli/subcommand.h"

/* Reads the config files and the command line into `settings`, stopping early at --help or
 * --version. */
int arguments_parse(int argc, char *const *argv, const struct subcommand **ret,
		    struct settings *settings, struct error *err);
