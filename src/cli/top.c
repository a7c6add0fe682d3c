#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("top is not built yet");
	return EXIT_USAGE;
}

const struct subcommand top_subcommand = { .name = "top",
					   .operands = "",
					   .summary = "",
					   .groups = (const struct option_group *const[]){ NULL },
					   .run = run };
