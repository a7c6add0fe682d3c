/* Finding the symbols that were stripped from a binary. */
#pragma once

#include "elf/checksum.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"
#include "symbol/binary.h"
#include "symbol/debuginfod.h"

struct debug_file {
	struct held_file file;
	struct checksum *checksum; /* NULL if the binary has no debuglink */
};

#define NO_DEBUG_FILE ((struct debug_file){ .file = NO_HELD_FILE })

/*
 * By build id, then by .gnu_debuglink. Returns only a file that matches, though the checksum of a
 * large one may be pending.
 */
struct debug_file debug_file_find(const struct elf_file *binary,
				  const struct binary_origin *origin);
/* The same for a file from elsewhere. Takes over `fd`, which may be -1. */
struct debug_file debug_file_adopt(const struct elf_file *binary, int fd);
void debug_file_close(struct debug_file *debug);

/* Whether there is a file, and it is known to be the binary's. */
bool debug_file_is_verified(struct debug_file *debug, bool wait);

/*
 * The file into which dwz moved what `dwarf` shares with others. `origin` is the binary's, and
 * without `debuginfod` nothing is downloaded.
 */
struct held_file debug_file_find_shared(const struct elf_file *dwarf,
					const struct binary_origin *origin,
					struct debuginfod *debuginfod);

/* Unpacks MiniDebugInfo (.gnu_debugdata) into a file in memory. Returns its descriptor, or -1. */
int debug_file_unpack_embedded(const struct elf_file *binary);
