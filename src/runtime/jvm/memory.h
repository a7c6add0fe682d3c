/* Reading a running process. Whatever it gives is distrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Small reads near one another are common, so they share blocks, until the next forget. */
struct block_cache *block_cache_new(void);
void block_cache_forget(struct block_cache *cache);

struct memory {
	int fd; /* a file whose offsets are addresses */
	struct block_cache *cache;
};

/* A failure leaves zeros. */
bool memory_read(const struct memory *memory, uint64_t address, void *to, size_t size);
bool memory_read_anew(const struct memory *memory, uint64_t address, void *to, size_t size);

/* Of up to 8 bytes; 0 if it cannot be read. */
uint64_t memory_number(const struct memory *memory, uint64_t address, size_t size);

static inline uint64_t memory_word(const struct memory *memory, uint64_t address)
{
	return memory_number(memory, address, sizeof(uint64_t));
}

/* Cut to fit; "" if it cannot be read. Returns `to`. */
char *memory_string(const struct memory *memory, uint64_t address, char *to, size_t size);
