/* Finding the symbols that were stripped from a binary. */
#pragma once

#include "binary/binary.h"
#include "binary/elf_file.h"
#include "binary/held_file.h"

/* By build id, then by .gnu_debuglink. Returns only a file that matches, else NO_HELD_FILE. */
struct held_file debug_file_find(const struct elf_file *binary, const struct binary_origin *origin);

/* Unpacks MiniDebugInfo (.gnu_debugdata) into a file in memory. Returns its descriptor, or -1. */
int debug_file_unpack_embedded(const struct elf_file *binary);
