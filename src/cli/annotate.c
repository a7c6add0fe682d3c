#include "cli/subcommand.h"

static int run(struct settings *settings __attribute__((unused)))
{
	note("annotate is not built yet");
	return EXIT_USAGE;
}

const struct subcommand annotate_subcommand = {
	.name = "annotate",
	.operands = "",
	.summary = "",
	.groups = (const struct option_group *const[]){ NULL },
	.run = run
};
