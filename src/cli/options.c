#include "cli/options.h"

const struct option_group general_option_group = {
	"General",
	(const struct option_spec[]){
		{ "help", 'h', NULL, "print this help", SETS(help, true) },
		{ "version", 0, NULL, "print the version", SETS(version, true) },
		{ 0 },
	},
};

int option_apply(const struct option_spec *option, const char *value, struct settings *settings,
		 struct error *err)
{
	if (option->value && !*value)
		return error_usage(err, "--%s has an empty value: give %s", option->name,
				   option->value);
	if (option->apply)
		return option->apply(settings, value, err);
	*(bool *)((char *)settings + option->flag_offset) = option->flag_value;
	return 0;
}
