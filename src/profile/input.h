/* The bytes of a file or a pipe, gzipped or not, within limits of size. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "base/error.h"
#include "base/vector.h"

struct input {
	VECTOR(char) bytes; /* read and not yet dropped */

	int fd;
	bool gzipped, member_ended;
	bool is_unlimited; /* for a reader that keeps only sums */
	z_stream stream;   /* its input is the file's bytes, even if they are not gzipped */
	uint8_t *block;
	uint64_t size_read, size_yielded;
};

int input_init(struct input *input, int fd, struct error *err);
void input_deinit(struct input *input);
#define auto_input __attribute__((cleanup(input_deinit)))

/* Appends to `bytes`. Returns 1, or 0 at the end of the file or of a gzip member. */
int input_read_more(struct input *input, struct error *err);
/* After an end: returns 1 if another member follows, as after `cat a.gz b.gz`, and else 0. */
int input_next_member(struct input *input, struct error *err);
void input_drop(struct input *input, size_t size);
/* Reads until `bytes` has `size`. Returns 1, or 0 if it ends first. */
int input_read_at_least(struct input *input, size_t size, struct error *err);
int input_check_size(const struct input *input, struct error *err);
/* Refuses a gzipped file that is too large, without keeping what it unpacks to. */
int input_check_unpacked_size(const struct input *input, struct error *err);

struct text_span {
	const char *start, *end;
};

static inline size_t span_length(struct text_span span)
{
	return span.end - span.start;
}

static inline bool span_equals(struct text_span span, const char *text)
{
	return span_length(span) == strlen(text) && !memcmp(span.start, text, span_length(span));
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

struct text_span span_trimmed(struct text_span span);
/* Without a byte order mark. */
struct text_span span_without_mark(struct text_span span);
/* Cuts the last word off a trimmed line. */
struct text_span span_take_last_word(struct text_span *line);

/* `line` has neither its end, nor a byte order mark, nor a NUL. `number` counts from 1. */
typedef int line_reader(void *context, struct text_span line, size_t number, struct error *err);

/* Reads all that is left. Lines end in LF, CRLF or CR. */
int input_read_lines(struct input *input, line_reader *read_line, void *context, struct error *err);
