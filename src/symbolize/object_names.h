/* Naming offsets in one file, outside a recording. */
#pragma once

#include "elf/object_file.h"
#include "profile/builder.h"

/* Adds a frame for each offset to the builder, just as a recording would, and fills in `frames`. */
void object_name_offsets(struct profile_builder *builder, struct object_file *object,
			 const char *path, bool source_lines, const uint64_t *offsets, size_t count,
			 uint32_t *frames);
