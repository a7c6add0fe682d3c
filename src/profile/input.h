/* The bytes of a file or a pipe, gzipped or not, within limits of size. */
#pragma once

#include <stdint.h>
#include <zlib.h>

#include "base/error.h"
#include "base/vector.h"

struct input {
	VECTOR(char) bytes; /* read and not yet dropped */

	int fd;
	bool gzipped, member_ended;
	z_stream stream; /* its input is the file's bytes, even if they are not gzipped */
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
