/* What --help and the man page say of a subcommand, beside its summary and its options. */
#pragma once

#include "cli/subcommand.h"

struct help_example {
	const char *command, *purpose;
};

struct help_page {
	const struct subcommand *subcommand;
	const struct help_example *examples; /* ends in a zeroed one */
	const char *details;
	const char *exit_status;
	const char *document; /* under docs/ */
};

/* Every subcommand has one. */
const struct help_page *help_page_of(const struct subcommand *subcommand);
/* The option's help, as it holds for this subcommand. */
const char *help_of_option(const struct subcommand *subcommand, const struct option_spec *option);
