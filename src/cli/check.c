#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("check is not built yet");
	return EXIT_USAGE;
}

const struct subcommand check_subcommand = { .name = "check",
					     .operands = "",
					     .summary = "",
					     .groups = (const struct option_group *const[]){ NULL },
					     .run = run };
