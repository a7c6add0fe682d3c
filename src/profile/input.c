#include "profile/input.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define BLOCK_SIZE (128 << 10)
#define MAX_SIZE (1ULL << 30)
/* Real profiles shrink to about a tenth, and deflate can reach a thousandth. */
#define MAX_EXPANSION 500
#define EXPANSION_GRACE (32 << 20)
#define GZIP_ONLY (MAX_WBITS + 16)

static int refuse_size(struct error *err)
{
	return error_set(
		err, EFBIG,
		"it holds more than the limit of 1 GiB: record for less time, or at a lower rate");
}

/* Leaves at least `wanted` bytes for the stream, unless the file ends first. */
static int fill_block(struct input *input, size_t wanted, struct error *err)
{
	z_stream *stream = &input->stream;

	if (stream->avail_in >= wanted)
		return 0;
	stream->next_in = memmove(input->block, stream->next_in, stream->avail_in);
	while (stream->avail_in < wanted) {
		ssize_t size = read(input->fd, input->block + stream->avail_in,
				    BLOCK_SIZE - stream->avail_in);

		if (!size)
			break;
		if (size > 0) {
			stream->avail_in += size;
			input->size_read += size;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, -1);
		} else if (errno != EINTR) {
			return error_set(err, errno, "%s", strerror(errno));
		}
	}
	return input->size_read > MAX_SIZE ? refuse_size(err) : 0;
}

int input_init(struct input *input, int fd, struct error *err)
{
	struct stat file;

	*input = (struct input){ .fd = fd, .block = xmalloc(BLOCK_SIZE) };
	input->stream.next_in = input->block;
	if (fill_block(input, 8, err) < 0)
		return -1;
	/* perf's files are often this large, and their size is not what is wrong with them. */
	bool from_perf = input->stream.avail_in >= 7 && !memcmp(input->block, "PERFILE", 7);

	if (!from_perf && !fstat(fd, &file) && (uint64_t)file.st_size > MAX_SIZE)
		return refuse_size(err);
	input->gzipped = input->stream.avail_in >= 2 && !memcmp(input->block, "\x1f\x8b", 2);
	if (input->gzipped && inflateInit2(&input->stream, GZIP_ONLY) != Z_OK)
		must_have(NULL);
	return 0;
}

void input_deinit(struct input *input)
{
	if (input->gzipped)
		inflateEnd(&input->stream);
	vector_deinit(&input->bytes);
	free(input->block);
}

static int inflate_more(struct input *input, struct error *err)
{
	z_stream *stream = &input->stream;

	stream->next_out = (uint8_t *)input->bytes.items + input->bytes.size;
	stream->avail_out = BLOCK_SIZE;

	int status = inflate(stream, Z_NO_FLUSH);

	if (status == Z_BUF_ERROR)
		return error_set(err, EBADMSG, "it is cut short: copy or record it again");
	if (status != Z_OK && status != Z_STREAM_END)
		return error_set(err, EBADMSG, "it is corrupt (gzip: %s): copy or record it again",
				 stream->msg ?: zError(status));
	input->member_ended = status == Z_STREAM_END;
	input->bytes.size += BLOCK_SIZE - stream->avail_out;
	input->size_yielded += BLOCK_SIZE - stream->avail_out;
	if (input->size_yielded > MAX_SIZE)
		return refuse_size(err);
	if (input->size_yielded > EXPANSION_GRACE &&
	    input->size_yielded / MAX_EXPANSION > input->size_read - stream->avail_in)
		return error_set(
			err, EFBIG,
			"it unpacks to over %d times its size: if it is a profile, gunzip it first",
			MAX_EXPANSION);
	return 1;
}

int input_read_more(struct input *input, struct error *err)
{
	z_stream *stream = &input->stream;

	if (input->member_ended)
		return 0;
	if (fill_block(input, 1, err) < 0)
		return -1;
	vector_reserve(&input->bytes, input->bytes.size + BLOCK_SIZE);
	if (input->gzipped)
		return inflate_more(input, err);
	memcpy(input->bytes.items + input->bytes.size, stream->next_in, stream->avail_in);
	input->bytes.size += stream->avail_in;
	input->member_ended = !stream->avail_in;
	stream->avail_in = 0;
	return !input->member_ended;
}

int input_next_member(struct input *input, struct error *err)
{
	if (!input->gzipped)
		return 0;
	if (fill_block(input, 1, err) < 0)
		return -1;
	if (!input->stream.avail_in)
		return 0;
	inflateReset(&input->stream);
	input->member_ended = false;
	return 1;
}

void input_drop(struct input *input, size_t size)
{
	input->bytes.size -= size;
	if (size)
		memmove(input->bytes.items, input->bytes.items + size, input->bytes.size);
}
