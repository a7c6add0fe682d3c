/* The tables of options, from which the parser, --help, the man page and completion are made. */
#pragma once

#include "cli/settings.h"

struct option_spec {
	const char *name;  /* the long one */
	char letter;	   /* or 0 */
	const char *value; /* its name in the help; NULL if the option takes none */
	const char *help;
	int (*apply)(struct settings *settings, const char *value, struct error *err);
	/* Without `apply`, the option sets a bool of the settings. */
	size_t flag_offset;
	bool flag_value;
	/* Values to complete, between spaces. Without them, completion goes by the value's name. */
	const char *choices;
	/* The name of a value that may follow an '='. Without one, `apply` gets NULL. */
	const char *optional_value;
};

#define SETS(member, to) .flag_offset = offsetof(struct settings, member), .flag_value = (to)

/* Puts the value of a numeric macro into a help text. */
#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)
#define TEXT_OF_TOKEN(token) #token

struct option_group {
	const char *title;
	const struct option_spec *options; /* ends in a zeroed one */
};

extern const struct option_group event_option_group, interval_option_group, target_option_group,
	named_target_option_group, output_option_group, general_option_group;

int option_apply(const struct option_spec *option, const char *value, struct settings *settings,
		 struct error *err);
