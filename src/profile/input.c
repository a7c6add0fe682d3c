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
#define MAX_LINE_MIB 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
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
	return input->size_read > MAX_SIZE && !input->is_unlimited ? refuse_size(err) : 0;
}

int input_check_size(const struct input *input, struct error *err)
{
	struct stat file;

	return !fstat(input->fd, &file) && (uint64_t)file.st_size > MAX_SIZE ? refuse_size(err) : 0;
}

int input_init(struct input *input, int fd, struct error *err)
{
	*input = (struct input){ .fd = fd, .block = xmalloc(BLOCK_SIZE) };
	input->stream.next_in = input->block;
	if (fill_block(input, 8, err) < 0)
		return -1;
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
	if (input->size_yielded > MAX_SIZE && !input->is_unlimited)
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

int input_read_at_least(struct input *input, size_t size, struct error *err)
{
	int more = 1;

	while (more > 0 && input->bytes.size < size)
		more = input_read_more(input, err);
	return more;
}

int input_check_unpacked_size(const struct input *input, struct error *err)
{
	off_t position = lseek(input->fd, 0, SEEK_CUR);
	auto_input struct input ahead = { 0 };
	int more = 1;

	if (!input->gzipped || position < 0)
		return 0;
	ahead = *input;
	ahead.bytes = (typeof(ahead.bytes)){ 0 };
	ahead.block = xmalloc(BLOCK_SIZE);
	if (inflateCopy(&ahead.stream, (z_stream *)&input->stream) != Z_OK)
		must_have(NULL);
	ahead.stream.next_in = memcpy(ahead.block, input->stream.next_in, input->stream.avail_in);
	for (; more > 0; ahead.bytes.size = 0)
		more = input_read_more(&ahead, err);
	lseek(input->fd, position, SEEK_SET);
	return more;
}

struct text_span span_trimmed(struct text_span span)
{
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

struct text_span span_without_mark(struct text_span span)
{
	if (span_length(span) >= 3 && !memcmp(span.start, BYTE_ORDER_MARK, 3))
		span.start += 3;
	return span;
}

struct text_span span_take_last_word(struct text_span *line)
{
	struct text_span word = { line->end, line->end };

	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	*line = span_trimmed((struct text_span){ line->start, word.start });
	return word;
}

struct line_splitter {
	line_reader *read_line;
	void *context;
	size_t number;
};

static int pass_line(struct line_splitter *splitter, struct text_span line, struct error *err)
{
	splitter->number++;
	/* On any line, since files get concatenated. */
	line = span_without_mark(line);
	if (memchr(line.start, '\0', span_length(line)))
		return error_set(
			err, EBADMSG,
			"line %zu holds a NUL byte: the file is corrupt, or is neither pprof nor folded stacks",
			splitter->number);
	return splitter->read_line(splitter->context, line, splitter->number, err);
}

static int pass_whole_lines(struct line_splitter *splitter, struct input *input, struct error *err)
{
	const char *start = input->bytes.items, *end = start + input->bytes.size, *feed = NULL;

	while (start < end) {
		if (!feed || feed < start)
			feed = memchr(start, '\n', end - start) ?: end;

		const char *stop = memchr(start, '\r', feed - start) ?: feed;

		if (stop == end || (*stop == '\r' && stop + 1 == end))
			break;
		if (pass_line(splitter, (struct text_span){ start, stop }, err) < 0)
			return -1;
		start = (stop + 1 == feed ? feed : stop) + 1;
	}
	input_drop(input, start - input->bytes.items);
	if (input->bytes.size > MAX_LINE_MIB << 20)
		return error_set(err, EFBIG, "line %zu is longer than the limit of %d MiB",
				 splitter->number + 1, MAX_LINE_MIB);
	return 0;
}

int input_read_lines(struct input *input, line_reader *read_line, void *context, struct error *err)
{
	struct line_splitter splitter = { read_line, context, 0 };

	for (int more = 1; more;) {
		if (pass_whole_lines(&splitter, input, err) < 0)
			return -1;
		more = input_read_more(input, err) ?: input_next_member(input, err);
		if (more < 0)
			return -1;
	}
	vector_push(&input->bytes, '\n');
	return pass_whole_lines(&splitter, input, err);
}
