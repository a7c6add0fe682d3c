/*
 * An open executable or library, with its local debug files. Opening reads only headers. Nothing
 * here changes afterwards, so any number of threads may use it at once.
 */
#pragma once

#include "elf/debug_file.h"

struct object_file {
	char *path;
	struct held_file file;
	struct elf_file *elf;		   /* NULL if it is not ELF, or is corrupt */
	char build_id[BUILD_ID_TEXT_SIZE]; /* in hexadecimal; "" if there is none */
	uint64_t size, mtime_ns;	   /* when it was opened; 0 for the vdso */
	struct debug_file debug;	   /* its checksum may be pending, or turn out wrong */
	bool debug_has_dwarf;
	struct held_file shared_dwarf; /* dwz's file, or a package of split units */
	int root_fd; /* the program's, if it is not ours and may hold .dwo files; else -1 */
};

/*
 * Takes over `fd`, a regular file open for reading. Never fails. The origin is not needed
 * afterwards.
 */
struct object_file *object_file_open(int fd, const struct binary_origin *origin);
/* The same for a file of which code at this offset is mapped. It may be an archive. */
struct object_file *object_file_open_mapped(int fd, const struct binary_origin *origin,
					    uint64_t offset);
/* Our own vdso, which is that of every 64-bit process. NULL if there is none. */
struct object_file *object_file_open_vdso(void);
void object_file_free(struct object_file *object);
DEFINE_AUTO_FREE(object_file)

/* For pread(), never mmap(). Trust what was read only if object_file_unchanged() afterwards. */
int object_file_fd(const struct object_file *object);
/* Whether the file and its debug file still hold what they held when they were opened. */
bool object_file_unchanged(const struct object_file *object);

/* The debug file, if it is known to describe the same code, whatever its names. Else no file. */
const struct held_file *object_file_debug_for_code(const struct object_file *object);

size_t object_file_bytes(const struct object_file *object);
/* How many it holds open: 1 without debug files, and at most 4. */
int object_file_descriptors(const struct object_file *object);
