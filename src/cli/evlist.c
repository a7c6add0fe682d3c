#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("evlist is not built yet");
	return EXIT_USAGE;
}

const struct subcommand evlist_subcommand = { .name = "evlist",
					      .operands = "",
					      .summary = "",
					      .groups =
						      (const struct option_group *const[]){ NULL },
					      .run = run };
