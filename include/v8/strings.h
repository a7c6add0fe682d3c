/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A string is a tree, whose leaves have characters of one or two bytes. */
#pragma once

#include "v8/objects.h"

#define V8_FIRST_NON_STRING 128
#define V8_STRING_IS_LATIN1 8
#define V8_STRING_IS_UNCACHED 16
#define V8_STRING_LENGTH 12
#define V8_STRING_FIRST 16
#define V8_STRING_SECOND 24

enum v8_string_form {
	V8_SEQUENTIAL,
	V8_JOINED,
	V8_EXTERNAL,
	V8_SLICED,
	V8_THIN = 5,
};

SHARED_INLINE bool v8_is_string(int type)
{
	return type >= 0 && type < V8_FIRST_NON_STRING;
}

SHARED_INLINE bool v8_add_piece(struct v8_text *text, __u64 address, __u32 length, __u32 width)
{
	if (text->slice_length) {
		if ((__u64)text->slice_start + text->slice_length > length)
			return false;
		address += (__u64)text->slice_start * width;
		length = text->slice_length;
		text->slice_length = 0;
	}
	if (!length)
		return true;
	if (text->count >= V8_PIECES)
		return false;
	text->pieces[masked(text->count++, V8_PIECES)] =
		(struct v8_piece){ address, length, width };
	return true;
}

/* Takes the last pending string apart. One that is damaged stays pending. */
static long v8_split_string(__u32 step __attribute__((unused)), v8_memory **context)
{
	v8_memory *memory = *context;
	struct v8_text *text = v8_text(memory);
	__u64 *last = &text->pending[masked(text->pending_count - 1, V8_PIECES)];
	int type = v8_load_inline(memory, *last);
	__u64 first = v8_field(memory, V8_STRING_FIRST),
	      second = v8_field(memory, V8_STRING_SECOND);
	__u32 length = v8_field32(memory, V8_STRING_LENGTH), form = type & 7;

	if (!v8_is_string(type))
		return true;
	if (form == V8_SEQUENTIAL || (form == V8_EXTERNAL && !(type & V8_STRING_IS_UNCACHED))) {
		return !v8_add_piece(text,
				     form == V8_EXTERNAL ? second : *last - 1 + V8_STRING_FIRST,
				     length, type & V8_STRING_IS_LATIN1 ? 1 : 2) ||
		       !--text->pending_count;
	}
	if (form == V8_THIN) {
		*last = first;
		return false;
	}
	/* A slice is always of a flat string. */
	if (text->slice_length)
		return true;
	if (form == V8_SLICED && length) {
		text->slice_start = v8_integer(second);
		text->slice_length = length;
		*last = first;
		return false;
	}
	if (form != V8_JOINED || text->pending_count >= V8_PIECES)
		return true;
	*last = second;
	text->pending[masked(text->pending_count++, V8_PIECES)] = first;
	return false;
}

/* Adds the string's pieces to v8_text(), or else nothing and returns false. */
V8_FUNCTION int v8_add_string(v8_memory *memory, __u64 string)
{
	if (!v8_is_usable(memory))
		return false;

	struct v8_text *text = v8_text(memory);

	text->first = text->count;
	text->pending[0] = string;
	text->pending_count = 1;
	text->slice_length = 0;
	v8_repeat(4 * V8_PIECES, v8_split_string, memory);
	if (text->pending_count)
		text->count = text->first;
	return !text->pending_count;
}
