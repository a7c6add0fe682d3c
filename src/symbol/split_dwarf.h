/*
 * Units whose entries are in a .dwo file or a package of them, and whose addresses are in the
 * program. libdw would open such a file by itself, and knows packages only from 0.191 on. So it
 * gets the split unit alone, and addresses are looked up here.
 */
#pragma once

#include "symbol/dwarf_file.h"

struct split_dwarf;

/* `fd` holds a package or what split_files_gather() made; if neither, the result is NULL. */
struct split_dwarf *split_dwarf_new(const struct dwarf_file *program, int fd);
void split_dwarf_free(struct split_dwarf *split);
DEFINE_AUTO_FREE(split_dwarf)

/* Finds the unit that has the skeleton's id. It replaces the last, whose entries become invalid. */
bool split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit);

struct address_range {
	uint64_t from, to;
};

typedef VECTOR(struct address_range) address_ranges;

/* Appends the ranges of an entry of the open unit. */
void split_dwarf_ranges(const struct split_dwarf *split, Dwarf_Die *die, address_ranges *ranges);
