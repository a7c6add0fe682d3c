/*
 * Linkers and compilers fold functions with the same code into one. Its symbols then have every
 * twin's name, and its DWARF describes only one of them.
 */
#pragma once

#include <stdbool.h>

/* Whether these two names for the same code are those of one function, as opposed to twins. */
bool is_same_function(const char *symbol, const char *described);
