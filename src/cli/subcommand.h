/* The subcommands, and the exit statuses that they share. */
#pragma once

#include "cli/options.h"

#define EXIT_USAGE 2

struct subcommand {
	const char *name;     /* NULL for what runs when none is named */
	const char *operands; /* for the help, like `summary` */
	const char *summary;
	const struct option_group *const *groups; /* ends in NULL */

	/*
	 * Takes the operand at `words`, the rest of the command line, which ends in NULL. Returns
	 * how many words it used. Options end at "--", which sets `after_dashes`.
	 */
	int (*take_operands)(struct settings *settings, char *const *words, bool after_dashes,
			     struct error *err);
	/* Returns the exit status, having printed any error. */
	int (*run)(struct settings *settings);
};

extern const struct subcommand default_subcommand, record_subcommand, report_subcommand,
	diff_subcommand, annotate_subcommand, stat_subcommand, evlist_subcommand, list_subcommand,
	check_subcommand, top_subcommand, daemon_subcommand;
/* Ends in NULL. */
extern const struct subcommand *const subcommands[];

/* NULL if the word names none. */
const struct subcommand *subcommand_find(const char *word);
/* The name that the word is probably a mistake for, or NULL. */
const char *subcommand_nearest(const char *word);

/* Prints the error and returns its exit status. */
int fail(const struct error *err);
