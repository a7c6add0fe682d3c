/* Checks a debug file against the CRC in a debuglink, when a thread first needs to know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum checksum_state {
	CHECKSUM_PENDING,
	CHECKSUM_RIGHT,
	CHECKSUM_WRONG,
};

/* Borrows `fd`, and reads nothing yet. The caller frees the result. */
struct checksum *checksum_new(int fd, uint64_t size, uint32_t expected);

/* What is known without reading. */
enum checksum_state checksum_state(const struct checksum *checksum);
/* Reads the file if it is small, or with `any_size`. No thread waits for another. */
enum checksum_state checksum_verify(struct checksum *checksum, bool any_size);
