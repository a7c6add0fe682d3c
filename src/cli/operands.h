/* The operands of the subcommands that watch something run: a duration, and a command. */
#pragma once

#include "cli/settings.h"

/* These are a subcommand's `take_operands`. A command needs "--" before it only in the first. */
int operands_take_strictly(struct settings *settings, char *const *words, bool after_dashes,
			   struct error *err);
int operands_take_like_perf(struct settings *settings, char *const *words, bool after_dashes,
			    struct error *err);
