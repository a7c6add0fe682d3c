#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("report is not built yet");
	return EXIT_USAGE;
}

const struct subcommand report_subcommand = { .name = "report",
					      .operands = "",
					      .summary = "",
					      .groups =
						      (const struct option_group *const[]){ NULL },
					      .run = run };
