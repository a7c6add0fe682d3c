/* What DWARF calls a function, in the form that its symbol would have. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/*
 * The mangled name if there is one, else the name with its namespaces and classes. "" if it has
 * none. The caller frees it.
 */
char *dwarf_function_name(Dwarf_Die *function);

/* libdw's own ways to do these take a reference to a supplementary file for one to the same file.
 */
bool dwarf_follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *target);
/* The attribute of the entry, or else of its origin or its declaration; NULL if none has it. */
Dwarf_Attribute *dwarf_inherited(Dwarf_Die die, unsigned int name, Dwarf_Attribute *attribute);
