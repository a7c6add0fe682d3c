/* What DWARF calls a function, in the form that its symbol would have. */
#pragma once

#include <elfutils/libdw.h>

/*
 * The mangled name if there is one, else the name with its namespaces and classes. "" if it has
 * none. The caller frees it.
 */
char *dwarf_function_name(Dwarf_Die *function);
