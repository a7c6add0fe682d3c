#include "cli/subcommand.h"

#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"

const struct subcommand *const subcommands[] = {
	&default_subcommand,  &record_subcommand, &report_subcommand, &diff_subcommand,
	&annotate_subcommand, &stat_subcommand,	  &top_subcommand,    &daemon_subcommand,
	&evlist_subcommand,   &list_subcommand,	  &check_subcommand,  NULL,
};

const struct subcommand *subcommand_find(const char *word)
{
	for (size_t i = 0; subcommands[i]; i++) {
		if (subcommands[i]->name && !strcmp(word, subcommands[i]->name))
			return subcommands[i];
	}
	return NULL;
}

const char *subcommand_nearest(const char *word)
{
	const char *names[ARRAY_SIZE(subcommands)];
	size_t count = 0;

	for (size_t i = 0; subcommands[i]; i++) {
		if (subcommands[i]->name)
			names[count++] = subcommands[i]->name;
	}
	return suggest_nearest(word, names, count);
}

int fail(const struct error *err)
{
	note("%s", err->message);
	return err->usage ? EXIT_USAGE : EXIT_FAILURE;
}
