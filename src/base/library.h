/* Shared libraries that few runs need, and that would slow every start if they were linked. */
#pragma once

#include "base/error.h"

struct library_function {
	const char *name;
	void *pointer; /* the address of the function pointer to set */
};

/*
 * Loads `file` for good and binds the functions, whose list ends in a zeroed one. `remedy` ends the
 * message of a failure, such as "install libcurl4, or leave out --push".
 */
int library_load(const char *file, const struct library_function *functions, const char *remedy,
		 struct error *err);
