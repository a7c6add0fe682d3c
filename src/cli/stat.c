#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("stat is not built yet");
	return EXIT_USAGE;
}

const struct subcommand stat_subcommand = { .name = "stat",
					    .operands = "",
					    .summary = "",
					    .groups = (const struct option_group *const[]){ NULL },
					    .run = run };
