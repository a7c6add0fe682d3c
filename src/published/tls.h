/* Where a thread-local variable lies, under each of the ways in which code can reach one. */
#pragma once

#include "elf/elf_file.h"
#include "label_sources.h"

/* In the main program, whose place is fixed when it is linked. */
struct tls_place tls_in_program(const struct elf_file *elf, const char *name);

/* A library as a process has it loaded. */
struct loaded_library {
	const struct elf_file *elf;
	uint64_t origin; /* the start, less the offset, of the mapping of its code */
	int memory_fd;
	bool is_musl;
};

/* From what the dynamic linker has written for the library's own uses of the variable. */
struct tls_place tls_in_library(const struct loaded_library *library, const char *name);
