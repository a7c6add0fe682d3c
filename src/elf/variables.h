/* The global variables of a file. */
#pragma once

#include "elf/object_file.h"

struct variable {
	uint64_t address, size;
	const char *name; /* not demangled */
};

struct variables {
	VECTOR(struct variable) sorted;
	VECTOR(char *) string_tables;
};

/* Adds those in the file's .symtab, or else its .dynsym. */
void variables_add(struct variables *variables, const struct elf_file *elf);
/* With those of its debug file. */
struct variables variables_of(const struct object_file *object);
void variables_deinit(struct variables *variables);
#define auto_variables __attribute__((cleanup(variables_deinit)))

/* NULL unless one holds the address. */
const struct variable *variables_find(const struct variables *variables, uint64_t address);

/*
 * The address of writable data at an offset in the file. A .bss counts as lying after its segment's
 * bytes. False if there is none.
 */
bool elf_file_data_address(const struct elf_file *elf, uint64_t offset, uint64_t *address);
