#include "runtime/cold_part.h"

#include <string.h>

#include "base/alloc.h"
#include "elf/eh_frame_hdr.h"

#define MAX_FUNCTION_BYTES (1 << 20)

/* An FDE's start, in the encoding that GCC writes. */
struct fde_head {
	uint32_t length, cie;
	int32_t start; /* from this field */
	uint32_t size;
};

/* Or 0. */
static uint64_t fde_address(const struct elf_file *elf, uint64_t function)
{
	struct eh_frame_hdr header = eh_frame_hdr_find(elf);
	struct eh_frame_hdr_entry entry;

	for (size_t low = 0, high = header.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (!eh_frame_hdr_read(elf, &header, middle, 1, &entry))
			break;
		if (header.address + entry.function == function)
			return header.address + entry.fde;
		if (header.address + entry.function < function)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

struct address_range function_at(const struct elf_file *elf, uint64_t address)
{
	uint64_t described = fde_address(elf, address);
	struct fde_head fde;

	if (!described || !elf_file_read_address(elf, described, &fde, sizeof(fde)))
		return (struct address_range){ 0 };
	return (struct address_range){ address, fde.size };
}

/* By an x86 conditional jump, which a function with a frame takes only to its own code. */
static bool branches_into(const struct elf_file *elf, struct address_range function,
			  struct address_range target)
{
	auto_mem uint8_t *code = function.size > MAX_FUNCTION_BYTES ? NULL : xmalloc(function.size);

	if (!code || !elf_file_read_address(elf, function.start, code, function.size))
		return false;
	for (uint64_t end = 6; end <= function.size; end++) {
		int32_t distance;

		memcpy(&distance, code + end - 4, sizeof(distance));
		if (code[end - 6] == 0x0f && code[end - 5] >> 4 == 8 &&
		    function.start + end + distance - target.start < target.size)
			return true;
	}
	return false;
}

/* Its FDE follows the function's. */
struct address_range cold_part_of(const struct elf_file *elf, struct address_range function)
{
	uint64_t address = elf->machine == EM_X86_64 ? fde_address(elf, function.start) : 0;
	struct fde_head fde;

	if (!address || !elf_file_read_address(elf, address, &fde, sizeof(fde)))
		return (struct address_range){ 0 };
	address += sizeof(fde.length) + fde.length;
	if (!elf_file_read_address(elf, address, &fde, sizeof(fde)))
		return (struct address_range){ 0 };

	struct address_range next = { address + offsetof(struct fde_head, start) + fde.start,
				      fde.size };

	return branches_into(elf, function, next) ? next : (struct address_range){ 0 };
}
