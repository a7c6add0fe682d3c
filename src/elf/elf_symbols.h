/* Functions from ELF symbol tables. */
#pragma once

#include "elf/elf_file.h"
#include "elf/symbol_table.h"

#define MAX_SYMBOLS (8u << 20) /* in one table */

/* Adds the binary's own .symtab and .dynsym. */
void elf_symbols_add_own(struct symbol_list *list, const struct elf_file *binary);
/* Adds the .symtab of its debug file, whose addresses are the binary's. False if it has no code. */
bool elf_symbols_add_borrowed(struct symbol_list *list, const struct elf_file *binary,
			      const struct elf_file *debug);

/*
 * Fills in the symbol's start and end from addresses, cutting it at the end of its segment. False
 * if it is not in the binary's code.
 */
bool elf_symbols_place(const struct elf_file *binary, uint64_t address, uint64_t size,
		       struct listed_symbol *symbol);
