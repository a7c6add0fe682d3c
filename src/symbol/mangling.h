/* C++ and Rust names as people write them: without parameters or hashes, as perf shows them. */
#pragma once

#include <stdbool.h>

#define MAX_MANGLED_BYTES 16384
#define MAX_DEMANGLED_BYTES 16384 /* before the compiler's suffixes */

bool is_mangled(const char *name);

/*
 * NULL if the name is not mangled, or is too long or too deep. The caller frees it. Only for a
 * worker: a name of a hundred bytes can keep libiberty busy for years without any output (a pack
 * expansion over nested substitutions; a binder of 2^60 lifetimes).
 */
char *demangle_unbounded(const char *raw_name);
