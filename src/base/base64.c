#include "base/base64.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

char *base64(const char *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = xcalloc(size / 3 + 2, 4), *out = text;

	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, 3);
		uint32_t group = 0;

		memcpy(&group, bytes + at, count);
		group = be32toh(group);
		for (size_t i = 0; i < 4; i++)
			*out++ = i <= count ? digits[group >> (26 - 6 * i) & 63] : '=';
	}
	return text;
}
