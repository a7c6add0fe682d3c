/* Loading the profiles that report, diff and annotate are given, and naming them. */
#pragma once

#include "cli/options.h"

/* --symfs and --debug-dir. */
extern const struct option_group symbol_option_group;

/* Loads and merges the files, and calls name_inputs(). */
int load_inputs(const struct settings *settings, const char *const *paths, size_t count,
		struct profile **ret, struct error *err);
/* Names what the profile left unnamed, if the user gave somewhere to look. */
int name_inputs(const struct settings *settings, struct profile *profile, struct error *err);
