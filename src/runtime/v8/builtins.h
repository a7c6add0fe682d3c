/* V8's builtins, the interpreter among them, are machine code that is embedded in its file. */
#pragma once

#include "elf/elf_file.h"

struct v8_builtins {
	uint64_t offset, size; /* in the file */
	/* The address of other code nearby. V8 maps the builtins twice, but this only once. */
	uint64_t neighbour;
};

/* Zeroed if they cannot be found. */
struct v8_builtins v8_find_builtins(const struct elf_file *elf);
