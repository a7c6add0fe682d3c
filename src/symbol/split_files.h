/*
 * A worker can open nothing, so it names the .dwo files that it lacks, and gets copies of them in
 * one file.
 */
#pragma once

#include "elf/object_file.h"

#define SPLIT_FILES_MAGIC 0x736f7764206e6f77ULL
#define MAX_SPLIT_FILES 4095

/* That file starts with this. */
struct split_files_header {
	uint64_t magic, count;
	struct {
		uint32_t key; /* the low half of its unit's id */
		uint32_t size;
		uint64_t offset;
	} files[MAX_SPLIT_FILES];
};

struct wanted_split_file {
	const char *directory, *name;
	uint32_t key;
};

/* Returns a descriptor, or -1 if none of them is there. Those past a limit are left out. */
int split_files_gather(const struct object_file *object, const struct wanted_split_file *wanted,
		       size_t count);
