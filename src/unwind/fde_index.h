/* The functions that a file's .eh_frame and .debug_frame describe, by file offset. */
#pragma once

#include "base/intern.h"
#include "unwind/layout.h"

#define MAX_UNWIND_SECTION_BYTES (128 << 20)
#define MAX_FDES (1 << 21)
#define MAX_CIE_INSTRUCTIONS 64
#define MAX_FDE_SOURCES 2

/* What the FDEs that name one CIE have in common. */
struct cie {
	int32_t code_alignment, data_alignment;
	uint8_t return_register;
	uint8_t is_signal_frame;
	uint8_t address_encoding, has_augmentation;
	uint32_t instruction_bytes;
	uint8_t instructions[MAX_CIE_INSTRUCTIONS];
};

/* Its instructions stay in the file until a sample needs them. */
struct fde {
	uint64_t start;
	uint32_t size;
	uint32_t position, instruction_bytes; /* in its source */
	uint16_t cie, source;
};

struct fde_index {
	VECTOR(struct fde) fdes; /* sorted and disjoint */
	struct intern cies;
	struct {
		int fd;
		uint64_t offset;
	} sources[MAX_FDE_SOURCES];
	int uncompressed_fd;
	size_t uncompressed_bytes;
};

/* The descriptors are borrowed, and `debug_fd` may be -1. A corrupt entry is left out. */
void fde_index_read(struct fde_index *index, const struct layout *layout, int fd, int debug_fd);
void fde_index_deinit(struct fde_index *index);

/* The position in `fdes` of the first one that ends after the offset. */
size_t fde_index_search(const struct fde_index *index, uint64_t offset);

const struct cie *fde_cie(const struct fde_index *index, const struct fde *fde);

/* Neighbouring functions' FDEs lie together, so one read serves many. The caller frees `bytes`. */
struct fde_reader {
	const struct fde_index *index;
	VECTOR(uint8_t) bytes;
	uint32_t source, position;
};

/* NULL if the file has become too short. Valid until the next call. */
const uint8_t *fde_read_instructions(struct fde_reader *reader, const struct fde *fde);
