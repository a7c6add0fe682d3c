#include "base/text.h"

#include <unistr.h>

#include "base/alloc.h"

char *text_trimmed_between(const char *start, const char *end)
{
	while (start < end && strchr(BLANKS, *start))
		start++;
	while (start < end && strchr(BLANKS, end[-1]))
		end--;
	return xstrndup(start, end - start);
}

char *text_trimmed(const char *text)
{
	return text_trimmed_between(text, text + strlen(text));
}

static bool is_control(ucs4_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static char *recode(const char *text, bool blank_controls)
{
	const uint8_t *in = (const uint8_t *)text, *end = in + strlen(text);
	uint8_t *result = xmalloc(3 * (end - in) + 1), *out = result;

	while (in < end) {
		ucs4_t c;

		in += u8_mbtouc(&c, in, end - in);
		out += u8_uctomb(out, blank_controls && is_control(c) ? ' ' : c, 4);
	}
	*out++ = 0;
	return xreallocarray(result, out - result, 1);
}

char *text_valid_utf8(const char *text)
{
	return recode(text, false);
}

char *text_printable(const char *text)
{
	return recode(text, true);
}
