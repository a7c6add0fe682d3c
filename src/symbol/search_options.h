#pragma once

#include "base/vector.h"

/* Where the user says that binaries and debug files are. Its strings are borrowed. */
struct search_options {
	const char *symfs; /* or NULL */
	VECTOR(const char *) debug_dirs;
};
