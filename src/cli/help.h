#pragma once

#include "cli/subcommand.h"

void help_print(const struct subcommand *subcommand, FILE *out);
