/* Runtimes are known by what they export, which stripping and embedding leave alone. */
#pragma once

#include "runtime/ops.h"

/* Zeroed if there is none. This takes a few small reads, however many symbols the file has. */
Elf64_Sym export_symbol(const struct elf_file *elf, const char *name);
/* Failing that, it reads through .symtab, so call it only for a file that has a runtime. */
Elf64_Sym any_symbol(const struct elf_file *elf, const char *name);

/* Or 0. */
uint64_t export_address(const struct elf_file *elf, const char *name);

/* Reads the start of an exported object from the file. False if there is none. */
bool export_read(const struct elf_file *elf, const char *name, void *value, size_t size);

/* The runtime whose marker or section the file has. */
enum runtime_kind runtime_of_file(const struct elf_file *elf);
