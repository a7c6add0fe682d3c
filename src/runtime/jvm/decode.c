#include "runtime/jvm/decode.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "layouts/jvm.h"

#define LAMBDA "$$Lambda"
#define LONG_PAIR 0xff

uint32_t jvm_number(struct cursor *cursor, unsigned int version)
{
	uint32_t sum = 0, excluded = version >= 20;

	for (int shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_fixed(cursor, 1);

		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t signed_number(struct cursor *cursor, unsigned int version)
{
	uint32_t number = jvm_number(cursor, version);

	return number >> 1 ^ -(number & 1);
}

struct line_reader {
	struct cursor cursor;
	unsigned int version;
	uint32_t index, line;
};

static bool next_line(struct line_reader *reader)
{
	uint8_t pair = cursor_fixed(&reader->cursor, 1);

	if (pair == LONG_PAIR) {
		reader->index += signed_number(&reader->cursor, reader->version);
		reader->line += signed_number(&reader->cursor, reader->version);
	} else {
		reader->index += pair >> 3;
		reader->line += pair & 7;
	}
	return pair && !reader->cursor.failed;
}

static struct line_reader read_lines(struct bytes lines, unsigned int version)
{
	return (struct line_reader){ .cursor = { lines.start, lines.start + lines.size, false },
				     .version = version };
}

size_t jvm_lines_size(struct bytes lines, unsigned int version)
{
	struct line_reader reader = read_lines(lines, version);

	while (next_line(&reader))
		;
	return reader.cursor.failed ? 0 : (size_t)(reader.cursor.next - lines.start);
}

uint32_t jvm_line_of(struct bytes lines, unsigned int version, uint32_t index)
{
	struct line_reader reader = read_lines(lines, version);
	uint32_t best_index = 0, line = 0;

	/* The entries are in no order. */
	while (next_line(&reader)) {
		if (reader.index == index)
			return reader.line <= UINT16_MAX ? reader.line : 0;
		if (reader.index < index && reader.index >= best_index) {
			best_index = reader.index;
			line = reader.line;
		}
	}
	return line <= UINT16_MAX ? line : 0;
}

static bool is_surrogate_pair(const uint8_t *bytes, size_t size)
{
	return size >= 6 && bytes[0] == 0xed && bytes[1] >> 4 == 0xa && bytes[3] == 0xed &&
	       bytes[4] >> 4 == 0xb;
}

/* From the class files' UTF-8, in which what is beyond 16 bits is a pair of surrogates. */
static char *text_of(struct bytes symbol)
{
	bool is_cut = symbol.size == JVM_NAME_BYTES;
	auto_mem uint8_t *text = xmalloc(symbol.size + sizeof("..."));
	size_t length = 0;

	for (size_t at = 0; at < symbol.size;) {
		const uint8_t *next = symbol.start + at;
		ucs4_t character;
		int size = u8_mbtoucr(&character, next, symbol.size - at);

		if (is_surrogate_pair(next, symbol.size - at)) {
			character = 0x10000 + ((next[1] & 15) << 16 | (next[2] & 63) << 10 |
					       (next[4] & 15) << 6 | (next[5] & 63));
			size = 6;
		}
		if (size < 0 && is_cut && symbol.size - at < 6)
			break;
		if (size < 0 || character < ' ')
			return NULL;
		length += u8_uctomb(text + length, character, 4);
		at += size;
	}
	stpcpy((char *)text + length, is_cut ? "..." : "");
	return length ? (char *)take(text) : NULL;
}

/* A hidden class has its address after its name, and a lambda's class a number before that. */
static void strip_run(char *class)
{
	char *end = strrchr(class, '+');

	if (end && !strncmp(end, "+0x", 3) && !end[3 + strspn(end + 3, "0123456789abcdef")])
		*end = '\0';
	end = strrchr(class, '$');
	if (end && (size_t)(end - class) >= strlen(LAMBDA) &&
	    !strncmp(end - strlen(LAMBDA), LAMBDA, strlen(LAMBDA)) &&
	    !end[1 + strspn(end + 1, "0123456789")])
		*end = '\0';
}

char *jvm_method_name(struct bytes class, struct bytes method)
{
	auto_mem char *class_name = text_of(class);
	auto_mem char *name = text_of(method);

	if (!class_name || !name)
		return NULL;
	strip_run(class_name);
	for (char *slash = class_name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return xasprintf("%s.%s", class_name, name);
}

char *jvm_source_path(struct bytes class, struct bytes file)
{
	auto_mem char *class_name = text_of(class);
	auto_mem char *name = text_of(file);

	if (!class_name || !name)
		return NULL;

	const char *slash = strrchr(class_name, '/');

	return xasprintf("%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name, name);
}
