/* Defaults for options, from config files. */
#pragma once

#include "cli/subcommand.h"

/* An option as it was named. --no-focus negates --focus, and --inline negates --no-inline. */
struct named_option {
	const struct option_spec *spec; /* NULL if the subcommand has none of that name */
	const struct option_group *group;
	bool negated;
};

struct named_option option_find(const struct subcommand *subcommand, const char *name);
/* Reverses a flag. Other options have nothing to undo: negating them only overrules the config. */
void option_negate(const struct option_spec *spec, struct settings *settings);

struct command_line {
	VECTOR(struct named_option) options;
	bool has_command, has_files;
};

bool config_is_read_by(const struct subcommand *subcommand);

/* Applies what the config files say and the command line does not overrule. Call it first. */
int config_apply(const struct subcommand *subcommand, const struct command_line *given,
		 struct settings *settings, struct error *err);
