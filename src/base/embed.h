/* Files that are built into the program. */
#pragma once

/*
 * Defines `name` as the file's bytes and `name_end` as their end, where a NUL follows. The Makefile
 * must know that the object depends on the file.
 */
#define EMBED_FILE(name, path)                                                \
	extern const char(name)[] __attribute__((visibility("hidden")));      \
	extern const char name##_end[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n"                                      \
		".globl " #name ", " #name "_end\n"                           \
		".balign 8\n" #name ":\n"                                     \
		".incbin \"" path "\"\n" #name "_end:\n"                      \
		".byte 0\n"                                                   \
		".popsection\n")
