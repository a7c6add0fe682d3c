/*
 * The headers of an ELF file, in their 64-bit form, and bounded reads of the rest. libelf reads
 * whole sections of whatever size a header claims, which a hostile file must not decide.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/vector.h"
#include "elf/code_segment.h"

#define MAX_SECTION_BYTES (512u << 20)
#define MAX_BUILD_ID_BYTES 64
#define BUILD_ID_TEXT_SIZE (2 * MAX_BUILD_ID_BYTES + 1)

struct elf_file {
	int fd; /* borrowed */
	/* Where in an archive it starts. Every offset here, and the size, is the archive's. */
	uint64_t start;
	uint64_t size;
	uid_t owner;
	bool is_64_bit, is_loadable;
	bool lacks_code; /* a debug file: `segments` says where its binary has things */
	uint16_t machine;
	uint64_t entry;
	VECTOR(Elf64_Phdr) segments;
	VECTOR(Elf64_Shdr) sections;
	char *section_names;
	size_t section_names_size;
};

/* NULL unless it is a little-endian program or library. */
struct elf_file *elf_file_new(int fd);
struct elf_file *elf_file_new_at(int fd, uint64_t start);
struct elf_file *elf_file_new_of_any_type(int fd);
void elf_file_free(struct elf_file *elf);
DEFINE_AUTO_FREE(elf_file)
/* The memory that the headers take. */
size_t elf_file_bytes(const struct elf_file *elf);

bool elf_file_has_dwarf(const struct elf_file *elf);
/* Whether it has all that a debug file could add. */
bool elf_file_is_unstripped(const struct elf_file *elf);

/* Whether the file really stores these bytes, and they are few enough to read at once. */
bool elf_file_holds(const struct elf_file *elf, uint64_t offset, uint64_t size);
bool elf_file_read(const struct elf_file *elf, uint64_t offset, void *buffer, size_t size);
/* A copy with a NUL after it, for the caller to free. NULL if the bytes cannot be had. */
void *elf_file_load(const struct elf_file *elf, uint64_t offset, uint64_t size);
/* The same for a section, which may be NULL. */
void *elf_file_load_section(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit);

/* These return NULL if there is no such thing. */
const Elf64_Shdr *elf_file_section_at(const struct elf_file *elf, size_t index);
const Elf64_Shdr *elf_file_section_named(const struct elf_file *elf, const char *name);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type);
const Elf64_Phdr *elf_file_segment_of_type(const struct elf_file *elf, uint32_t type);

const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section);

/* Where the file keeps what is loaded at an address. */
struct file_extent {
	uint64_t offset;
	uint64_t size; /* to the end of the segment; 0 if no segment with `flags` holds it */
};
struct file_extent elf_file_locate(const struct elf_file *elf, uint64_t address, uint32_t flags);
/* The address of the code at an offset in the file. */
bool elf_file_code_address(const struct elf_file *elf, uint64_t offset, uint64_t *address);
struct code_segment elf_file_code_segment(const struct elf_file *elf);
bool elf_file_read_address(const struct elf_file *elf, uint64_t address, void *buffer, size_t size);

size_t elf_file_symbol_size(const struct elf_file *elf);
Elf64_Sym elf_file_decode_symbol(const struct elf_file *elf, const void *bytes);

/* In hexadecimal; "" if there is none. */
void elf_file_build_id(const struct elf_file *elf, char text[BUILD_ID_TEXT_SIZE]);
