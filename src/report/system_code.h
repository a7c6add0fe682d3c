/* Telling a program's own code from what every program in its language has. */
#pragma once

#include <regex.h>

#include "profile/profile.h"

/* What runs before a program's, or a thread's, first function. */
bool is_start_up_code(const char *name);

struct system_code {
	regex_t binaries, names, go_packages, sources, added_packages;
};

void system_code_init(struct system_code *code);
void system_code_deinit(struct system_code *code);

/* The kernel, the C library, a language's runtime: all that is in it. */
bool system_code_has_mapping(const struct system_code *code, const struct profile_mapping *mapping);
/* Start-up code and standard libraries, also where they are linked or inlined into a program. */
bool system_code_has_function(const struct system_code *code,
			      const struct profile_function *function);
