/* A window onto a file's code. Positions are file offsets. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"
#include "unwind/x86.h"

/* The bytes that were last read. */
struct text {
	int fd;
	uint64_t start, end;
	VECTOR(uint8_t) bytes;
};

#define auto_text __attribute__((cleanup(text_deinit)))
void text_deinit(struct text *text);

/* With a margin for an instruction, a stub or a prologue that reaches outside the range. */
void text_read(struct text *text, uint64_t start, uint64_t end);

bool text_matches(const struct text *text, uint64_t offset, const char *code, size_t size);
#define text_has(text, offset, code) text_matches(text, offset, code, sizeof(code) - 1)

#define PUSH_RBP "\x55"
#define SET_FRAME_POINTER_BYTES 3

/* mov %rsp, %rbp has two encodings: compilers choose the first, and V8's assembler the second. */
static inline bool text_sets_frame_pointer(const struct text *text, uint64_t offset)
{
	return text_has(text, offset, "\x48\x89\xe5") || text_has(text, offset, "\x48\x8b\xec");
}

/* The first place in the range, which has been read, that holds the code; else `end`. */
uint64_t text_search(const struct text *text, uint64_t start, uint64_t end, const char *code,
		     size_t size);
#define text_find(text, start, end, code) text_search(text, start, end, code, sizeof(code) - 1)

/* Outside the window these give 0, and an invalid instruction. */
uint32_t text_word(const struct text *text, uint64_t offset);
struct x86_instruction text_decode(const struct text *text, uint64_t offset);
