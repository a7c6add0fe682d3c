/* Finding the symbols that were stripped from a binary. */
#pragma once

#include "elf/checksum.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* Where the program saw the file, which is where its debug file is looked for. */
struct binary_origin {
	const char *path;
	int root_fd; /* the program's root directory, or -1 if it is ours or has gone */
};

struct debug_file {
	struct held_file file;
	struct checksum *checksum; /* NULL if the binary has no debuglink */
	bool has_build_id;	   /* which is then the binary's */
};

#define NO_DEBUG_FILE ((struct debug_file){ .file = NO_HELD_FILE })

/*
 * By build id, then by .gnu_debuglink. Returns only a file that matches, though its checksum
 * may be pending.
 */
struct debug_file debug_file_find(const struct elf_file *binary,
				  const struct binary_origin *origin);
/* The same for a file from elsewhere. Takes over `fd`, which may be -1. */
struct debug_file debug_file_adopt(const struct elf_file *binary, int fd);
void debug_file_close(struct debug_file *debug);

/* Whether there is a file, and it is known to be the binary's. See checksum_verify(). */
bool debug_file_is_verified(const struct debug_file *debug, bool any_size);

/* The file into which dwz moved what `dwarf` shares with others. `origin` is the binary's. */
struct held_file debug_file_find_shared(const struct elf_file *dwarf,
					const struct binary_origin *origin);
/* False if there is no such file. */
bool debug_file_shared_id(const struct elf_file *dwarf, char id[BUILD_ID_TEXT_SIZE]);
/* Takes over `fd`, which may be -1, and holds it if it has this build id. */
struct held_file debug_file_adopt_shared(int fd, const char *id);

/* Split DWARF: the binary's package, and the .dwo file that one of its units names. */
struct held_file debug_file_find_package(const struct elf_file *binary,
					 const struct binary_origin *origin);
struct held_file debug_file_find_split(const struct elf_file *binary,
				       const struct binary_origin *origin, const char *directory,
				       const char *name);

/* Unpacks MiniDebugInfo (.gnu_debugdata) into a file in memory. Returns its descriptor, or -1. */
int debug_file_unpack_embedded(const struct elf_file *binary);
