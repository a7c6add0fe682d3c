#include "unwind/text.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MARGIN_BYTES 32

void text_deinit(struct text *text)
{
	vector_deinit(&text->bytes);
}

void text_read(struct text *text, uint64_t start, uint64_t end)
{
	start -= MIN(start, MARGIN_BYTES);
	end += MARGIN_BYTES;
	if (start >= text->start && end <= text->end)
		return;
	vector_reserve(&text->bytes, end - start);

	ssize_t size = pread(text->fd, text->bytes.items, end - start, start);

	text->start = start;
	text->end = start + MAX(size, 0);
}

bool text_matches(const struct text *text, uint64_t offset, const char *code, size_t size)
{
	return offset >= text->start && offset < text->end && size <= text->end - offset &&
	       !memcmp(text->bytes.items + (offset - text->start), code, size);
}

uint64_t text_search(const struct text *text, uint64_t start, uint64_t end, const char *code,
		     size_t size)
{
	if (start >= end)
		return end;

	const uint8_t *first = text->bytes.items + (start - text->start);
	const uint8_t *found = memmem(first, end - start, code, size);

	return found ? start + (found - first) : end;
}

uint32_t text_word(const struct text *text, uint64_t offset)
{
	uint32_t word = 0;

	if (offset >= text->start && offset + 4 <= text->end)
		memcpy(&word, text->bytes.items + (offset - text->start), 4);
	return word;
}

struct x86_instruction text_decode(const struct text *text, uint64_t offset)
{
	if (offset < text->start || offset >= text->end)
		return (struct x86_instruction){ .size = 1, .effect = X86_INVALID };
	return x86_decode(text->bytes.items + (offset - text->start), text->end - offset);
}
