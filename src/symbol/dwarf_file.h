/* An ELF file as libdw is to see it. Only for a confined worker, since it is mapped. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/vector.h"
#include "symbol/dwarf_lines.h"

/* A zeroed one is closed. */
struct dwarf_file {
	Elf *elf;     /* NULL if it cannot be read or unpacked */
	Dwarf *dwarf; /* once dwarf_file_begin() has succeeded */
	void *part;   /* our own mapping, if the ELF file is only a part of the file */
	size_t part_size;
	VECTOR(void *) unpacked;
};

#define auto_dwarf_file __attribute__((cleanup(dwarf_file_close)))

/* `fd` may be -1. The offset is that of a page; a size of 0 means the rest of the file. */
struct dwarf_file dwarf_file_open(int fd, uint64_t offset, uint64_t size);
/* Has libdw read the sections as they are now, and forget what it read before. */
bool dwarf_file_begin(struct dwarf_file *file);
void dwarf_file_close(struct dwarf_file *file);

/* By what follows ".debug_" in its name, without any ".dwo". NULL or empty if there is none. */
Elf_Data *dwarf_file_data(const struct dwarf_file *file, const char *name);
struct dwarf_section dwarf_file_section(const struct dwarf_file *file, const char *name);
void dwarf_file_hide(const struct dwarf_file *file, const char *name);

/* The pages stay in the page cache, but no longer count as our memory. */
void dwarf_file_release_pages(const struct dwarf_file *file);
