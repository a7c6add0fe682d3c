/* Rules for x86-64 code without CFI, from its instructions. */
#pragma once

#include "unwind/chunk.h"
#include "unwind/text.h"

enum code_style {
	CODE_OF_ANY_KIND,
	/* It has frame pointers, and may be a runtime's, which follows no ABI. */
	CODE_WITH_FRAMES,
	/* The same, in such amounts that only what lies outside the frames is followed. */
	CODE_WITH_FRAMES_IN_BULK,
	CODE_OF_ONE_FUNCTION,
};

static inline bool code_has_frames(enum code_style style)
{
	return style == CODE_WITH_FRAMES || style == CODE_WITH_FRAMES_IN_BULK;
}

/* Sets the rules that can be verified, and leaves the rest. The range has been read. */
void derive_rules(struct chunk *chunk, const struct text *text, uint64_t start, uint64_t end,
		  enum code_style style);
