/* A stripped file has no symbol for the builtins, but they are its one large gap in the CFI. */
#include "runtime/v8/builtins.h"

#include <string.h>

#include "base/alloc.h"

#define LEAST_BYTES (512 << 10)
#define MAX_INDEX_BYTES (16 << 20)
/* Version 1, and a table of 32-bit offsets: what every linker writes. */
#define INDEX_START "\x01\x1b\x03\x3b"
#define INDEX_HEADER_BYTES 12
#define FDE_SIZE_OFFSET 12

struct index_entry {
	int32_t function, fde;
};

struct v8_builtins v8_find_builtins(const struct elf_file *elf)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(elf, PT_GNU_EH_FRAME);

	if (!segment || segment->p_filesz < INDEX_HEADER_BYTES + 2 * sizeof(struct index_entry) ||
	    segment->p_filesz > MAX_INDEX_BYTES)
		return (struct v8_builtins){ 0 };

	auto_mem char *index = elf_file_load(elf, segment->p_offset, segment->p_filesz);

	if (!index || memcmp(index, INDEX_START, strlen(INDEX_START)) != 0)
		return (struct v8_builtins){ 0 };

	const struct index_entry *entries = (const void *)(index + INDEX_HEADER_BYTES);
	size_t count = (segment->p_filesz - INDEX_HEADER_BYTES) / sizeof(*entries);
	struct v8_builtins found = { 0 };

	for (size_t i = 0; i + 1 < count; i++) {
		int64_t distance = (int64_t)entries[i + 1].function - entries[i].function;
		uint32_t size;

		if (distance < LEAST_BYTES ||
		    !elf_file_read_address(elf, segment->p_vaddr + entries[i].fde + FDE_SIZE_OFFSET,
					   &size, sizeof(size)) ||
		    distance - size < LEAST_BYTES)
			continue;

		struct file_extent gap =
			elf_file_locate(elf, segment->p_vaddr + entries[i].function + size, PF_X);
		uint64_t after = segment->p_vaddr + entries[i + 1].function;
		uint64_t bytes = distance - size;

		/* Node pads its text to a large page, with few functions after that. */
		if (gap.size < bytes + LEAST_BYTES || bytes <= found.size)
			continue;
		found = (struct v8_builtins){ gap.offset, bytes, after + LEAST_BYTES / 2 };
	}
	return found;
}
