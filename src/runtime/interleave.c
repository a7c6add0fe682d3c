#include "runtime/interleave.h"

#include <sys/param.h>

#include "runtime.h"

size_t count_native_frames(const uint64_t *words, size_t count)
{
	while (count && is_runtime_word(words[count - 1]))
		count--;
	return count;
}

/* The frame that holds the address, looking from `first` on; past the last if none does. */
static size_t frame_holding(uint64_t address, size_t first, size_t count,
			    const frame_vector *walked)
{
	size_t unknown = count - walked->size;

	for (size_t i = MAX(first, unknown) - unknown; i + 1 < walked->size; i++) {
		if (address >= walked->items[i] && address < walked->items[i + 1])
			return unknown + i;
	}
	return count;
}

enum walk_end interleave(frame_vector *frames, enum walk_end end, const uint64_t *words,
			 size_t word_count, const frame_vector *walked)
{
	auto_vector frame_vector natives = *frames;
	size_t next_native = 0, next_word = 0;

	*frames = (frame_vector){ 0 };
	for (size_t i = 0; i < word_count; i++) {
		enum script_word kind = script_word_kind(words[i]);
		uint64_t runner = script_word_value(words[i]);

		if (kind == SCRIPT_CODE)
			continue;
		if (kind == SCRIPT_ANCHOR_ADDRESS)
			runner = frame_holding(runner, next_native, natives.size, walked);
		/* Which native frame runs a group that was cut is unknown, but it is none of these.
		 */
		if (kind == SCRIPT_CUT) {
			for (runner = next_native;
			     runner < natives.size && frame_is_kernel(natives.items[runner]);)
				runner++;
			runner += next_word > 0;
		}
		while (next_native < MIN(runner, natives.size))
			vector_push(frames, natives.items[next_native++]);
		for (; next_word < i; next_word++)
			vector_push(frames, words[next_word]);
		next_word++;
		if (kind == SCRIPT_CUT)
			return WALK_INTERPRETER_CUT;
	}
	while (next_native < natives.size)
		vector_push(frames, natives.items[next_native++]);
	return end;
}
