/* Runtimes are known by what they export, which stripping and embedding leave alone. */
#pragma once

#include "runtime/ops.h"

/* Its address, or 0. This takes a few small reads, however many symbols the file has. */
uint64_t export_address(const struct elf_file *elf, const char *name);

/* Reads the start of an exported object from the file. False if there is none. */
bool export_read(const struct elf_file *elf, const char *name, void *value, size_t size);

/* The runtime whose marker the file exports. */
enum runtime_kind runtime_of_file(const struct elf_file *elf);
