/* Reads little-endian numbers. Past the end it gives zeros and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next, *end;
	bool failed;
};

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
	cursor->failed |= size > (uint64_t)(cursor->end - cursor->next);
	cursor->next = cursor->failed ? cursor->end : cursor->next + size;
	return !cursor->failed;
}

/* The next `size` bytes, which `cursor` moves past. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->next;

	cursor_skip(cursor, size);
	return (struct cursor){ start, cursor->next, cursor->failed };
}

static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (cursor_skip(cursor, size))
		memcpy(&value, cursor->next - size, size);
	return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_fixed(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->failed = true;
	return 0;
}

static inline int64_t cursor_signed_leb128(struct cursor *cursor)
{
	const uint8_t *start = cursor->next;
	uint64_t value = cursor_leb128(cursor);
	size_t bits = 7 * (cursor->next - start);

	if (!cursor->failed && bits < 64 && cursor->next[-1] & 0x40)
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}
