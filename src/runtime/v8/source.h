/* V8 keeps offsets in a script's text, and seldom where its lines start. So we count them. */
#pragma once

#include "base/vector.h"
#include "runtime/v8/memory.h"

#define V8_MAX_SOURCE_CHARACTERS (64 << 20)
#define V8_MAX_SOURCE_LINES (2 << 20)

struct v8_lines {
	VECTOR(uint32_t) starts; /* of each line but the first */
	uint32_t length;	 /* of the text; 0 if it could not be read */
	int32_t first;		 /* the first line's number, less one */
};

/* Leaves `lines` empty, and returns false, unless the script is still at its address. */
bool v8_read_lines(v8_memory *memory, const struct v8_script *script, struct v8_lines *lines);

/* `place` is 1 + an offset in the text. Returns 0 if that has no line. */
uint32_t v8_line_at(const struct v8_lines *lines, uint32_t place);
