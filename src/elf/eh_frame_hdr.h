/* .eh_frame_hdr: where .eh_frame is, and a table of its FDEs, sorted by their functions. */
#pragma once

#include "elf/elf_file.h"

/* Both addresses are relative to the header's. */
struct eh_frame_hdr_entry {
	int32_t function, fde;
};

struct eh_frame_hdr {
	uint64_t address, eh_frame_address; /* 0 if unknown */
	uint64_t table_offset;
	uint32_t count; /* 0 unless the table is in the one encoding that linkers write */
};

struct eh_frame_hdr eh_frame_hdr_find(const struct elf_file *elf);
bool eh_frame_hdr_read(const struct elf_file *elf, const struct eh_frame_hdr *header, size_t first,
		       size_t count, struct eh_frame_hdr_entry *entries);
