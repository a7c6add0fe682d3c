#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("diff is not built yet");
	return EXIT_USAGE;
}

const struct subcommand diff_subcommand = { .name = "diff",
					    .operands = "",
					    .summary = "",
					    .groups = (const struct option_group *const[]){ NULL },
					    .run = run };
