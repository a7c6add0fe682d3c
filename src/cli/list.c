#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("list is not built yet");
	return EXIT_USAGE;
}

const struct subcommand list_subcommand = { .name = "list",
					    .operands = "",
					    .summary = "",
					    .groups = (const struct option_group *const[]){ NULL },
					    .run = run };
