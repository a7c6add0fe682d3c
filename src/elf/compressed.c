#include "elf/compressed.h"

#include <elf.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

uint8_t *compressed_section_unpack(const void *bytes, size_t size, size_t limit,
				   size_t *unpacked_size)
{
	Elf64_Chdr header;

	if (!bytes || size < sizeof(header))
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (header.ch_size > limit ||
	    (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != ELFCOMPRESS_ZSTD))
		return NULL;

	const uint8_t *packed = (const uint8_t *)bytes + sizeof(header);
	auto_mem uint8_t *unpacked = xmalloc(header.ch_size + 1);
	uLongf got = header.ch_size;

	size -= sizeof(header);
	if (header.ch_type == ELFCOMPRESS_ZSTD)
		got = ZSTD_decompress(unpacked, got, packed, size);
	else if (uncompress(unpacked, &got, packed, size))
		return NULL;
	*unpacked_size = header.ch_size;
	return got == header.ch_size ? take(unpacked) : NULL;
}
