/* GCC moves a function's unlikely code elsewhere, and a stripped file has no symbol for it. */
#pragma once

#include "elf/elf_file.h"

struct address_range {
	uint64_t start, size;
};

/* The function that starts at an address, by its unwind data. Empty if none does. */
struct address_range function_at(const struct elf_file *elf, uint64_t address);

/* Empty if the function has none. */
struct address_range cold_part_of(const struct elf_file *elf, struct address_range function);
