#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("daemon is not built yet");
	return EXIT_USAGE;
}

const struct subcommand daemon_subcommand = { .name = "daemon",
					      .operands = "",
					      .summary = "",
					      .groups =
						      (const struct option_group *const[]){ NULL },
					      .run = run };
