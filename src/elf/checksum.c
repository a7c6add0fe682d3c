#include "elf/checksum.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "elf/holes.h"

#define CHUNK_BYTES (128u << 10)
#define MAX_FOREGROUND_BYTES (8u << 20)
#define MAX_BYTES (16ULL << 30)
#define MAX_HOLE_BYTES (16u << 20)

struct checksum {
	int fd;
	uint64_t size;
	uint32_t expected;
	struct thread thread;
	atomic_bool abandoned;
	atomic_int state;
};

static enum checksum_state compute(const struct checksum *checksum)
{
	auto_mem uint8_t *chunk = xmalloc(CHUNK_BYTES);
	uint32_t crc = 0;

	for (uint64_t at = 0; at < checksum->size; at += CHUNK_BYTES) {
		ssize_t size = MIN(CHUNK_BYTES, checksum->size - at);

		if (checksum->abandoned || pread(checksum->fd, chunk, size, at) != size)
			return CHECKSUM_WRONG;
		crc = crc32(crc, chunk, size);
	}
	return crc == checksum->expected ? CHECKSUM_RIGHT : CHECKSUM_WRONG;
}

static void *run_thread(void *context)
{
	struct checksum *checksum = context;

	thread_step_back(0);
	checksum->state = compute(checksum);
	return NULL;
}

struct checksum *checksum_start(int fd, uint64_t size, uint32_t expected)
{
	struct checksum *checksum = xmalloc(sizeof(*checksum));

	*checksum = (struct checksum){ .fd = fd, .size = size, .expected = expected };
	if (size > MAX_BYTES || size > 2 * file_stored_bytes(fd) + MAX_HOLE_BYTES)
		checksum->state = CHECKSUM_WRONG;
	else if (size <= MAX_FOREGROUND_BYTES ||
		 !thread_start_helper(&checksum->thread, run_thread, checksum))
		checksum->state = compute(checksum);
	return checksum;
}

void checksum_free(struct checksum *checksum)
{
	if (!checksum)
		return;
	checksum->abandoned = true;
	checksum_state(checksum, true);
	free(checksum);
}

enum checksum_state checksum_state(struct checksum *checksum, bool wait)
{
	if (wait)
		thread_join(&checksum->thread);
	return checksum->state;
}
