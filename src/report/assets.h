/* The files of report/page/, which are built into the program. */
#pragma once

#include <stddef.h>

struct asset {
	const char *name, *text;
};

/* Defines asset_STEM_ENDING. The Makefile must know that the object depends on the file. */
#define EMBED_ASSET(directory, stem, ending)                                               \
	extern const char asset_##stem##_##ending[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n"                                                   \
		".globl asset_" #stem "_" #ending "\n"                                     \
		"asset_" #stem "_" #ending ":\n"                                           \
		".incbin \"" directory "/" #stem "." #ending "\"\n"                        \
		".byte 0\n"                                                                \
		".popsection\n");
#define ASSET_ENTRY(stem, ending) { #stem "." #ending, asset_##stem##_##ending },

/* The text of the file whose name is the first `length` bytes of `name`, or NULL. */
const char *asset_text(const char *name, size_t length);
