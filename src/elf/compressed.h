/* Sections with SHF_COMPRESSED. libelf knows zstd only from 0.189 on, and only if built with it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Unpacks a section of a 64-bit file, header and all. For the caller to free; NULL if it is corrupt
 * or would be larger than the limit.
 */
uint8_t *compressed_section_unpack(const void *bytes, size_t size, size_t limit,
				   size_t *unpacked_size);
