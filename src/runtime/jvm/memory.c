#include "runtime/jvm/memory.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"

#define CACHED_BYTES 512
#define CACHED_BLOCKS 256

struct block_cache {
	struct {
		uint64_t address; /* 0 if the block is unused */
		int fd;
	} index[CACHED_BLOCKS];
	uint8_t bytes[CACHED_BLOCKS][CACHED_BYTES];
};

struct block_cache *block_cache_new(void)
{
	return xcalloc(1, sizeof(struct block_cache));
}

void block_cache_forget(struct block_cache *cache)
{
	memset(cache->index, 0, sizeof(cache->index));
}

bool memory_read_anew(const struct memory *memory, uint64_t address, void *to, size_t size)
{
	if (address <= INT64_MAX && pread(memory->fd, to, size, (off_t)address) == (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

static const uint8_t *block_at(const struct memory *memory, uint64_t address)
{
	struct block_cache *cache = memory->cache;
	size_t slot = (address * 0x9e3779b97f4a7c15ULL >> 32) % CACHED_BLOCKS;

	if (!address)
		return NULL;
	if (cache->index[slot].address != address || cache->index[slot].fd != memory->fd) {
		cache->index[slot].address = 0;
		if (!memory_read_anew(memory, address, cache->bytes[slot], CACHED_BYTES))
			return NULL;
		cache->index[slot].address = address;
		cache->index[slot].fd = memory->fd;
	}
	return cache->bytes[slot];
}

bool memory_read(const struct memory *memory, uint64_t address, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % CACHED_BYTES;
		size_t part = MIN(size - done, CACHED_BYTES - offset);
		const uint8_t *block = block_at(memory, address + done - offset);

		if (!block) {
			memset(to, 0, size);
			return false;
		}
		memcpy((char *)to + done, block + offset, part);
		done += part;
	}
	return true;
}

uint64_t memory_number(const struct memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	memory_read(memory, address, &number, MIN(size, sizeof(number)));
	return number;
}

char *memory_string(const struct memory *memory, uint64_t address, char *to, size_t size)
{
	size_t length = 0;

	/* Block by block, since the string may end just before an unmapped page. */
	while (length < size - 1) {
		size_t part =
			MIN(size - 1 - length, CACHED_BYTES - (address + length) % CACHED_BYTES);

		memory_read(memory, address + length, to + length, part);
		if (memchr(to + length, '\0', part))
			return to;
		length += part;
	}
	to[length] = '\0';
	return to;
}
