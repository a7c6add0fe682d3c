/* Puts a runtime's frames among the native frames that ran them. See include/runtime.h. */
#pragma once

#include "runtime/runtime.h"
#include "unwind/copied_stack.h"

/* How many of a sample's words are native frames. The others follow them. */
size_t count_native_frames(const uint64_t *words, size_t count);

/*
 * Adds the WORD_CODE words to `frames`, and returns how the whole stack ends. `walked` holds the
 * stack pointers of the last native frames, if user space found them.
 */
enum walk_end interleave(const struct runtimes *runtimes, frame_vector *frames, enum walk_end end,
			 const uint64_t *words, size_t word_count, const frame_vector *walked);

/* For a sample without words: one from before its interpreter was detected lacks frames. */
enum walk_end end_without_words(const struct runtimes *runtimes, const frame_vector *frames,
				enum walk_end end);
