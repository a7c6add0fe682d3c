/* Checks a debug file against the CRC in a debuglink. A large file is read in the background. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum checksum_state {
	CHECKSUM_PENDING,
	CHECKSUM_RIGHT,
	CHECKSUM_WRONG,
};

/* Borrows `fd` until it is freed. */
struct checksum *checksum_start(int fd, uint64_t size, uint32_t expected);
void checksum_free(struct checksum *checksum);

enum checksum_state checksum_state(struct checksum *checksum, bool wait);
