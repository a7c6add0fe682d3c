#include "elf/holes.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define SMALL_READ_BYTES (1u << 20)

uint64_t file_cut_at_hole(int fd, uint64_t offset, uint64_t size)
{
	if (size <= SMALL_READ_BYTES)
		return size;

	off_t hole = lseek(fd, offset, SEEK_HOLE);

	return hole < 0 ? size : MIN(size, hole - offset);
}

/* Not from st_blocks, which is too little where the file system compresses. */
uint64_t file_stored_bytes(int fd)
{
	uint64_t stored = 0;

	for (off_t data = 0, hole; (hole = lseek(fd, data, SEEK_HOLE)) >= 0;) {
		off_t next = lseek(fd, hole, SEEK_DATA);

		stored += hole - data;
		if (next <= data)
			break;
		data = next;
	}
	return stored;
}

uint64_t file_hole_at(int fd, uint64_t offset)
{
	off_t data = lseek(fd, offset, SEEK_DATA);

	if (data < 0 && errno == ENXIO)
		data = lseek(fd, 0, SEEK_END);
	return data >= 0 && (uint64_t)data > offset ? data - offset : 0;
}
