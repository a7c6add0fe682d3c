#include "base/gzip_stream.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/alloc.h"

#define BLOCK_SIZE (64 << 10)
#define GZIP_LEVEL 4
#define GZIP_WINDOW (MAX_WBITS + 16)

struct gzip_stream {
	z_stream zlib;
	FILE *out;
};

static void compress_into(struct gzip_stream *stream, const char *bytes, size_t size, int flush)
{
	unsigned char block[BLOCK_SIZE];

	stream->zlib.next_in = (unsigned char *)bytes;
	stream->zlib.avail_in = size;
	do {
		stream->zlib.next_out = block;
		stream->zlib.avail_out = sizeof(block);
		deflate(&stream->zlib, flush);
		fwrite(block, 1, sizeof(block) - stream->zlib.avail_out, stream->out);
	} while (!stream->zlib.avail_out);
}

static ssize_t write_bytes(void *context, const char *bytes, size_t size)
{
	struct gzip_stream *stream = context;

	compress_into(stream, bytes, size, Z_NO_FLUSH);
	return ferror(stream->out) ? 0 : size;
}

static int finish(void *context)
{
	struct gzip_stream *stream = context;

	compress_into(stream, NULL, 0, Z_FINISH);
	deflateEnd(&stream->zlib);
	free(stream);
	return 0;
}

FILE *gzip_stream_open(FILE *out)
{
	struct gzip_stream *stream = xcalloc(1, sizeof(*stream));

	stream->out = out;
	if (deflateInit2(&stream->zlib, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		must_have(NULL);
	return must_have(fopencookie(
		stream, "w", (cookie_io_functions_t){ .write = write_bytes, .close = finish }));
}
