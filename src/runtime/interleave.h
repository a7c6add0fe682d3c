/* Puts an interpreter's frames among the native frames that ran them. See interpreted.h. */
#pragma once

#include "unwind/copied_stack.h"

/* How many of a sample's words are native frames. The others follow them. */
size_t count_native_frames(const uint64_t *words, size_t count);

/*
 * Adds the SCRIPT_CODE words to `frames`, and returns how the whole stack ends. `walked` holds the
 * stack pointers of the last native frames, which the loader found.
 */
enum walk_end interleave(frame_vector *frames, enum walk_end end, const uint64_t *words,
			 size_t word_count, const frame_vector *walked);
