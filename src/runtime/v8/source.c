#include "runtime/v8/source.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "v8/function.h"

#define CHUNK_CHARACTERS (32 << 10)
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static bool find_text(v8_memory *memory, const struct v8_script *script, int32_t *first_line)
{
	uint32_t collections;

	/* A script that has been collected may look whole, while its text is another's. */
	if (!v8_read(memory, &collections, sizeof(collections), script->counter) ||
	    collections != script->collections)
		return false;
	if (v8_load(memory, script->address) != (int)script->type ||
	    v8_field(memory, V8_SCRIPT_ID) != (uint64_t)script->id << 32)
		return false;
	*first_line = (int32_t)v8_integer(v8_field(memory, V8_SCRIPT_FIRST_LINE));
	memory->text.count = 0;
	return v8_add_string(memory, v8_field(memory, V8_SCRIPT_SOURCE));
}

static void add_character(struct v8_lines *lines, uint16_t character, uint16_t previous)
{
	lines->length++;
	if (character == '\n' && previous == '\r')
		lines->starts.items[lines->starts.size - 1] = lines->length;
	else if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
		 character == PARAGRAPH_SEPARATOR)
		vector_push(&lines->starts, lines->length);
}

static bool count_lines(v8_memory *memory, const struct v8_text *text, struct v8_lines *lines)
{
	auto_mem uint16_t *wide = xmalloc(CHUNK_CHARACTERS * sizeof(*wide));
	const uint8_t *narrow = (const uint8_t *)wide;
	uint16_t previous = 0;

	for (const struct v8_piece *piece = text->pieces; piece < text->pieces + text->count;
	     piece++) {
		if (piece->length > V8_MAX_SOURCE_CHARACTERS - lines->length)
			return false;
		for (size_t done = 0; done < piece->length; done += CHUNK_CHARACTERS) {
			size_t count = MIN(piece->length - done, CHUNK_CHARACTERS);

			if (lines->starts.size > V8_MAX_SOURCE_LINES ||
			    !v8_read(memory, wide, count * piece->width,
				     piece->address + done * piece->width))
				return false;
			for (size_t i = 0; i < count; i++) {
				uint16_t character = piece->width == 1 ? narrow[i] : wide[i];

				add_character(lines, character, previous);
				previous = character;
			}
		}
	}
	return true;
}

bool v8_read_lines(v8_memory *memory, const struct v8_script *script, struct v8_lines *lines)
{
	*lines = (struct v8_lines){ 0 };
	if (!find_text(memory, script, &lines->first))
		return false;

	const struct v8_text text = memory->text;

	/* The collector may have moved the text while we read it. */
	if (count_lines(memory, &text, lines) && find_text(memory, script, &lines->first) &&
	    text.count == memory->text.count &&
	    !memcmp(text.pieces, memory->text.pieces, text.count * sizeof(*text.pieces)))
		return true;
	vector_deinit(&lines->starts);
	lines->length = 0;
	return false;
}

uint32_t v8_line_at(const struct v8_lines *lines, uint32_t place)
{
	size_t low = 0, high = lines->starts.size;

	if (!place || !lines->length || place - 1 > lines->length)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (lines->starts.items[middle] < place)
			low = middle + 1;
		else
			high = middle;
	}
	return MAX((int64_t)low + 1 + lines->first, 0);
}
