#include "runtime/interleave.h"

#include <sys/param.h>

size_t count_native_frames(const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (runtime_word_kind(words[i]) == WORD_GAP)
			return i;
	}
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

static size_t count_loops(const struct runtimes *runtimes, const frame_vector *frames)
{
	size_t count = 0;

	vector_for_each(frame, frames)
		count += runtimes_is_loop(runtimes, *frame);
	return count;
}

/*
 * How many more frames of the loop there are than groups. The innermost may be starting or ending,
 * and have no group, so where both stacks are whole they are paired from the root.
 */
static ssize_t spare_loops(const struct runtimes *runtimes, const frame_vector *natives,
			   enum walk_end end, const uint64_t *words, size_t word_count)
{
	ssize_t groups = 0;

	if (end != WALK_ROOT || runtime_word_kind(words[word_count - 1]) != WORD_ANCHOR_LOOP)
		return 0;
	for (size_t i = 0; i < word_count; i++)
		groups += runtime_word_kind(words[i]) == WORD_ANCHOR_LOOP;
	return (ssize_t)count_loops(runtimes, natives) - groups;
}

/* Pairs the next group with a frame of the loop, from `*next` on; past the last if none is left. */
static size_t next_loop(const struct runtimes *runtimes, const frame_vector *natives, size_t *next,
			ssize_t *spare)
{
	for (; *next < natives->size; ++*next) {
		if (!runtimes_is_loop(runtimes, natives->items[*next]))
			continue;
		if (*spare <= 0)
			break;
		--*spare;
	}
	if (*spare >= 0)
		return (*next)++;
	++*spare;
	return *next;
}

/* Which native frame runs a group that was cut is unknown, but it is none of the kernel's. */
static size_t first_user_frame(const frame_vector *natives, size_t first)
{
	while (first < natives->size && frame_is_kernel(natives->items[first]))
		first++;
	return first;
}

static enum walk_end cut(enum walk_end end)
{
	return end < WALK_FIRST_TRUNCATED ? WALK_INTERPRETER_CUT : end;
}

enum walk_end end_without_words(const struct runtimes *runtimes, const frame_vector *frames,
				enum walk_end end)
{
	return count_loops(runtimes, frames) ? cut(end) : end;
}

/* Joins a JIT's outer frames to the native ones, which may stop short of them or run past. */
static enum walk_end close_gap(frame_vector *frames, enum walk_end end, const uint64_t *words,
			       size_t word_count, const frame_vector *walked)
{
	size_t first_walked = frames->size - walked->size, met = 0;

	while (met < walked->size && walked->items[met] < gap_word_sp(words[0]) &&
	       frame_is_in_file(frames->items[first_walked + met]))
		met++;
	if (met < walked->size) {
		frames->size = first_walked + met;
		end = gap_word_end(words[0]);
	} else {
		vector_push(frames, FRAME_TRUNCATED);
		end = cut(end);
	}
	for (size_t i = 1; i < word_count; i++)
		vector_push(frames, words[i]);
	return end;
}

enum walk_end interleave(const struct runtimes *runtimes, frame_vector *frames, enum walk_end end,
			 const uint64_t *words, size_t word_count, const frame_vector *walked)
{
	if (runtime_word_kind(words[0]) == WORD_CUT)
		return cut(end);
	if (runtime_word_kind(words[0]) == WORD_GAP)
		return close_gap(frames, end, words, word_count, walked);

	auto_vector frame_vector natives = *frames;
	size_t next_native = 0, next_word = 0, loop = 0;
	ssize_t spare = spare_loops(runtimes, &natives, end, words, word_count);

	*frames = (frame_vector){ 0 };
	for (size_t i = 0; i < word_count; i++) {
		enum runtime_word kind = runtime_word_kind(words[i]);
		uint64_t runner = runtime_word_value(words[i]);

		if (kind == WORD_CODE)
			continue;
		if (kind == WORD_ANCHOR_ADDRESS)
			runner = frame_holding(runner, next_native, natives.size, walked);
		else if (kind == WORD_ANCHOR_LOOP)
			runner = next_loop(runtimes, &natives, &loop, &spare);
		else if (kind == WORD_CUT)
			runner = first_user_frame(&natives, next_native) + (next_word > 0);
		while (next_native < MIN(runner, natives.size))
			vector_push(frames, natives.items[next_native++]);
		for (; next_word < i; next_word++)
			vector_push(frames, words[next_word]);
		next_word++;
		if (kind == WORD_CUT)
			return WALK_INTERPRETER_CUT;
	}
	while (next_native < natives.size)
		vector_push(frames, natives.items[next_native++]);
	/* A last group without an anchor is outside all native frames. */
	for (; next_word < word_count; next_word++)
		vector_push(frames, words[next_word]);
	return end;
}
