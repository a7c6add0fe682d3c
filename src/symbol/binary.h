/*
 * The names in an object file. Its symbols are copied, because its owner may overwrite it or cut it
 * short at any time. Positions are file offsets. One thread at a time may use a binary.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/vector.h"
#include "elf/object_file.h"
#include "elf/symbol_table.h"
#include "symbol/debuginfod.h"

/*
 * Never fails: a file that is not ELF, is corrupt, or has changed since it was opened has no
 * symbols. The object file must outlive the result, and is left as it is by binary_free().
 */
struct binary *binary_new(const struct object_file *object);
/* The same with an object file of its own: see object_file_open() and object_file_open_vdso(). */
struct binary *binary_open(int fd, const struct binary_origin *origin);
struct binary *binary_open_vdso(void);
/* Takes the object file. NULL if that is. */
struct binary *binary_owning(struct object_file *object);
void binary_free(struct binary *binary);
DEFINE_AUTO_FREE(binary)

const struct object_file *binary_object(const struct binary *binary);

/* In hexadecimal; "" if there is none. */
const char *binary_build_id(const struct binary *binary);

/*
 * Finds the function or PLT stub that holds the offset. Never answers with a neighbour. The name
 * lives until the next binary_look_up().
 */
bool binary_find_symbol(const struct binary *binary, uint64_t offset, struct symbol *symbol);

/* Of the file when it was opened; 0 for the vdso. */
uint64_t binary_size(const struct binary *binary);
uint64_t binary_mtime_ns(const struct binary *binary);

typedef VECTOR(uint64_t) offset_list;

struct binary_lookup {
	bool source_lines;
	struct debuginfod *debuginfod; /* NULL: download nothing */
	uint64_t hurry_ns;	       /* if not 0, nothing is waited for past this time */
};

/*
 * The slow part of naming, for all the offsets that are wanted: takes the symbols of a debug file
 * that had to be checksummed or downloaded, reads the source lines that are not yet known, and
 * demangles their names in a batch. For offsets that it has seen, it makes no system call.
 * False if it was hurried and left something out; other failures get a note, once.
 */
bool binary_look_up(struct binary *binary, const uint64_t *offsets, size_t count,
		    const struct binary_lookup *lookup);

struct source_line {
	const char *inlined; /* the function, not demangled; NULL for the one that holds the code */
	const char *file;    /* "" if unknown */
	uint32_t line, start_line; /* 0 if unknown */
	uint32_t discriminator;
};

/* For an offset of the last lookup. Depth 0 is the innermost; false past the outermost. */
bool binary_source_line(const struct binary *binary, uint64_t offset, size_t depth,
			struct source_line *line);

/* Quick for the names of the last lookup. The result lives until the next. */
const char *binary_demangle(struct binary *binary, const char *raw_name);

/* For pread(), never mmap(). Trust what was read only if binary_unchanged() afterwards. */
int binary_fd(const struct binary *binary);
/* The same for its matching debug file; -1 if there is none. */
int binary_debug_fd(const struct binary *binary);
/* Whether the file and its debug file still hold what they held when they were opened. */
bool binary_unchanged(const struct binary *binary);

/* The memory that the symbols and source lines take. */
size_t binary_bytes(const struct binary *binary);
