/* What Ruby does not export. In a stripped file for x86-64, exported functions lead to it. */
#pragma once

#include "runtime/cold_part.h"

/* rb_vm_exec. Empty if it cannot be found. */
struct address_range ruby_find_loop(const struct elf_file *elf);
/* ruby_global_symbols, or 0. */
uint64_t ruby_find_symbols(const struct elf_file *elf);
