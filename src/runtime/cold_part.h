/* GCC moves a function's unlikely code elsewhere, and a stripped file has no symbol for it. */
#pragma once

#include "elf/elf_file.h"

struct address_range {
	uint64_t start, size;
};

/* Empty if the function has none. */
struct address_range cold_part_of(const struct elf_file *elf, struct address_range function);
