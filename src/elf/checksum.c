#include "elf/checksum.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "elf/holes.h"

#define CHUNK_BYTES (128u << 10)
#define SMALL_BYTES (8u << 20)
#define MAX_BYTES (16ULL << 30)
#define MAX_HOLE_BYTES (16u << 20)

struct checksum {
	int fd;
	uint64_t size;
	uint32_t expected;
	atomic_int state;
};

static enum checksum_state compute(const struct checksum *checksum)
{
	auto_mem uint8_t *chunk = xmalloc(CHUNK_BYTES);
	uint32_t crc = 0;

	for (uint64_t at = 0; at < checksum->size; at += CHUNK_BYTES) {
		ssize_t size = MIN(CHUNK_BYTES, checksum->size - at);

		if (pread(checksum->fd, chunk, size, at) != size)
			return CHECKSUM_WRONG;
		crc = crc32(crc, chunk, size);
	}
	return crc == checksum->expected ? CHECKSUM_RIGHT : CHECKSUM_WRONG;
}

struct checksum *checksum_new(int fd, uint64_t size, uint32_t expected)
{
	struct checksum *checksum = xmalloc(sizeof(*checksum));

	*checksum = (struct checksum){ .fd = fd, .size = size, .expected = expected };
	if (size > MAX_BYTES || size > 2 * file_stored_bytes(fd) + MAX_HOLE_BYTES)
		checksum->state = CHECKSUM_WRONG;
	return checksum;
}

enum checksum_state checksum_state(const struct checksum *checksum)
{
	return checksum->state;
}

enum checksum_state checksum_verify(struct checksum *checksum, bool any_size)
{
	if (checksum->state == CHECKSUM_PENDING && (any_size || checksum->size <= SMALL_BYTES))
		checksum->state = compute(checksum);
	return checksum->state;
}
