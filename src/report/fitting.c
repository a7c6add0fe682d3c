#include "report/fitting.h"

#include <string.h>
#include <sys/param.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/alloc.h"

#define ELLIPSIS "..."

size_t text_width(const char *text)
{
	return u8_strwidth((const uint8_t *)text, "UTF-8");
}

char *text_fitted(const char *text, size_t width, enum kept_part kept)
{
	if (text_width(text) <= width)
		return xstrdup(text);

	const uint8_t *start = (const uint8_t *)text, *head = start, *next;
	const uint8_t *tail = start + strlen(text);
	size_t used = strlen(ELLIPSIS);
	size_t head_limit = kept == KEEP_END ? 0 : used + (MAX(width, used) - used) / 2;
	ucs4_t c;

	while ((next = u8_next(&c, head)) && used + uc_width(c, "UTF-8") <= head_limit) {
		used += uc_width(c, "UTF-8");
		head = next;
	}
	while ((next = u8_prev(&c, tail, head)) && used + uc_width(c, "UTF-8") <= width) {
		used += uc_width(c, "UTF-8");
		tail = next;
	}
	return xasprintf("%.*s" ELLIPSIS "%s", (int)(head - start), start, tail);
}
