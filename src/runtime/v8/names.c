#include "runtime/v8/names.h"

#include <ctype.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/vector.h"

#define FILE_SCHEME "file://"
#define REPLACEMENT 0xfffd

/* Pieces [first, end) as UTF-8. A pair of surrogates may be split between two. */
static char *join_pieces(const struct v8_function_record *record, size_t first, size_t end)
{
	auto_vector VECTOR(uint16_t) units = { 0 };
	const uint8_t *bytes = (const uint8_t *)(record + 1);

	for (size_t i = 0; i < MIN(end, V8_PIECES); bytes += record->pieces[i++].bytes) {
		size_t width = record->pieces[i].width == 2 ? 2 : 1;

		for (size_t at = 0; i >= first && at + width <= record->pieces[i].bytes;
		     at += width)
			vector_push(&units,
				    width == 2 ? bytes[at] | bytes[at + 1] << 8 : bytes[at]);
		for (int dot = 0; i >= first && record->pieces[i].is_cut && dot < 3; dot++)
			vector_push(&units, '.');
	}

	uint8_t *text = xmalloc(3 * units.size + 1);
	size_t length = 0;

	for (size_t at = 0; at < units.size;) {
		ucs4_t character;

		at += u16_mbtouc(&character, units.items + at, units.size - at);
		length += u8_uctomb(text + length, character ?: REPLACEMENT, 4);
	}
	text[length] = '\0';
	return (char *)text;
}

/* Modules are known by their URLs, but annotate and the user know them by their paths. */
static char *path_of_url(const char *url)
{
	auto_mem char *path = xmalloc(strlen(url) + 1);
	size_t length = 0;

	for (const char *at = url + strlen(FILE_SCHEME); *at && *at != '?' && *at != '#'; at++) {
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
			path[length++] = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		} else {
			path[length++] = *at;
		}
	}
	path[length] = '\0';
	return text_valid_utf8(path);
}

char *v8_file_name(const struct v8_function_record *record)
{
	if (record->head.form != V8_FUNCTION_RECORD)
		return xstrdup("[v8]");

	auto_mem char *name = join_pieces(record, record->name_pieces, record->head.count);

	if (starts_with(name, FILE_SCHEME "/"))
		return path_of_url(name);
	return xstrdup(*name ? name : "[eval]");
}

char *v8_function_name(const struct v8_function_record *record, const char *file, uint32_t line)
{
	if (record->head.form == V8_REGEXP_RECORD) {
		auto_mem char *pattern = join_pieces(record, 0, record->name_pieces);

		return *pattern ? xasprintf("RegExp: %s", pattern)
				: xstrdup("(regular expression)");
	}
	if (record->name_pieces)
		return join_pieces(record, 0, record->name_pieces);
	if (record->head.form == V8_BUILTIN_RECORD)
		return xstrdup("(builtin)");
	return line ? xasprintf("(anonymous %s:%u)", basename(file), line)
		    : xasprintf("(anonymous %s)", basename(file));
}
