#include "elf/sizeless.h"

#include <string.h>

struct sizeless_ruler sizeless_ruler_for(const struct elf_file *binary)
{
	return (struct sizeless_ruler){ .binary = binary,
					.init = elf_file_section_named(binary, ".init"),
					.fini = elf_file_section_named(binary, ".fini") };
}

void sizeless_ruler_deinit(struct sizeless_ruler *ruler)
{
	free(ruler->table);
}

static void read_table(struct sizeless_ruler *ruler)
{
	ruler->has_read_table = true;
	ruler->header = eh_frame_hdr_find(ruler->binary);
	ruler->table = elf_file_load(ruler->binary, ruler->header.table_offset,
				     ruler->header.count * sizeof(*ruler->table));
}

static int compare_functions(const void *key, const void *entry)
{
	return compare_numbers(*(const int64_t *)key,
			       ((const struct eh_frame_hdr_entry *)entry)->function);
}

static uint64_t size_from_unwind_data(struct sizeless_ruler *ruler, uint64_t address)
{
	if (!ruler->has_read_table)
		read_table(ruler);
	if (!ruler->table)
		return 0;

	int64_t relative = address - ruler->header.address;
	const struct eh_frame_hdr_entry *entry = bsearch(
		&relative, ruler->table, ruler->header.count, sizeof(*entry), compare_functions);

	if (!entry)
		return 0;

	/* After an FDE's length and CIE. If `start` reads right, so does `size`: one encoding. */
	uint64_t place = ruler->header.address + entry->fde + 2 * sizeof(uint32_t);
	struct {
		int32_t start;
		uint32_t size;
	} range;

	if (!elf_file_read_address(ruler->binary, place, &range, sizeof(range)))
		return 0;
	return place + range.start == address ? range.size : 0;
}

/* The linker pastes .init and .fini together into one function each. */
static uint64_t size_of_section(const Elf64_Shdr *section, uint64_t address)
{
	return section && section->sh_addr == address ? section->sh_size : 0;
}

/* Its unwind entry starts a byte early, or is missing. */
static uint64_t size_of_signal_return(const struct elf_file *binary, uint64_t address)
{
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	static const uint8_t expected[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	uint8_t code[sizeof(expected)];

	if (!elf_file_read_address(binary, address, code, sizeof(code)))
		return 0;
	return memcmp(code, expected, sizeof(code)) == 0 ? sizeof(code) : 0;
}

/* glibc's dynamic loader begins with two pieces of assembly that have no unwind data. */
static uint64_t size_of_loader_entry(const struct elf_file *binary, uint64_t address)
{
	uint8_t code[96];

	if (!elf_file_read_address(binary, address, code, sizeof(code)))
		return 0;
	/* mov %rsp, %rdi; call _dl_start */
	if (memcmp(code, "\x48\x89\xe7\xe8", 4) == 0)
		return 8;

	/* From mov %rax, %r12 to jmp *%r12 */
	const uint8_t *last = memmem(code, sizeof(code), "\x41\xff\xe4", 3);

	return last && memcmp(code, "\x49\x89\xc4", 3) == 0 ? last + 3 - code : 0;
}

uint64_t sizeless_measure(struct sizeless_ruler *ruler, const char *name, uint64_t address)
{
	uint64_t size = 0;

	if (strcmp(name, "__restore_rt") == 0)
		size = size_of_signal_return(ruler->binary, address);
	else if (strcmp(name, "_start") == 0 || strcmp(name, "_dl_start_user") == 0)
		size = size_of_loader_entry(ruler->binary, address);
	else if (strcmp(name, "_init") == 0)
		size = size_of_section(ruler->init, address);
	else if (strcmp(name, "_fini") == 0)
		size = size_of_section(ruler->fini, address);
	return size ?: size_from_unwind_data(ruler, address);
}
