#include "elf/plt.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "elf/elf_symbols.h"

#define MAX_PLT_BYTES (16u << 20)
#define MAX_NAME_BYTES 4096
#define MAX_ALL_NAME_BYTES (64u << 20)
#define RELOCATIONS_PER_READ 2048
#define X86_WINDOW_BYTES 24
#define SUFFIX "@plt"

#define ARM64_BTI_C 0xd503245f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_PUSH_X16_X30 0xa9bf7bf0

struct stub {
	uint64_t slot, address;
	uint32_t size;
	bool relocated;
};

struct plt {
	struct symbol_list *list;
	const struct elf_file *binary;
	VECTOR(struct stub) stubs;		/* by slot, once all are found */
	VECTOR(struct listed_symbol) resolvers; /* by start, the best name first */
	size_t stubs_left, name_bytes;
};

static bool skip_bytes(const uint8_t **code, const char *bytes)
{
	bool found = memcmp(*code, bytes, strlen(bytes)) == 0;

	*code += found ? strlen(bytes) : 0;
	return found;
}

static int32_t read_int32(const uint8_t *code)
{
	int32_t value;

	memcpy(&value, code, sizeof(value));
	return value;
}

/* The slot of the x86-64 stub that starts these bytes; 0 if none does. */
static uint64_t decode_x86_stub(const struct elf_file *binary, const Elf64_Shdr *relocations,
				const uint8_t start[X86_WINDOW_BYTES], uint64_t address)
{
	const uint8_t *code = start;
	bool has_endbr = skip_bytes(&code, "\xf3\x0f\x1e\xfa");
	Elf64_Rela relocation;

	/* With IBT, the lazy half of a stub only pushes the number of its relocation. */
	if (has_endbr && skip_bytes(&code, "\x68")) {
		uint64_t at = (uint32_t)read_int32(code) * sizeof(relocation);

		if (!relocations || at >= relocations->sh_size ||
		    !elf_file_read(binary, relocations->sh_offset + at, &relocation,
				   sizeof(relocation)))
			return 0;
		return relocation.r_offset;
	}
	/* mold: mov $number, %r11d */
	if (skip_bytes(&code, "\x41\xbb"))
		code += sizeof(int32_t);
	/* jmp *slot(%rip), with or without MPX's prefix; or a retpoline's mov slot(%rip), %r11 */
	if (!skip_bytes(&code, "\xff\x25") && !skip_bytes(&code, "\xf2\xff\x25") &&
	    !skip_bytes(&code, "\x4c\x8b\x1d"))
		return 0;
	return address + (code + sizeof(int32_t) - start) + read_int32(code);
}

static uint32_t x86_stub_size(const uint8_t *code)
{
	/* A bare jump, and a nop or traps. */
	if ((code[0] == 0xff || code[0] == 0xf2) && code[6] != 0x68 && code[1] != 0x35 &&
	    (code[7] == 0x90 || code[7] == 0xcc))
		return 8;
	/* A retpoline that binds lazily has a call. */
	return code[0] == 0x4c && code[7] == 0xe8 ? 32 : 16;
}

static void find_x86_stubs(struct plt *plt, const Elf64_Shdr *section, const uint8_t *code)
{
	const Elf64_Shdr *relocations = elf_file_section_named(plt->binary, ".rela.plt");

	for (size_t at = 0; at + 8 <= section->sh_size;) {
		uint8_t window[X86_WINDOW_BYTES] = { 0 };

		memcpy(window, code + at, MIN(sizeof(window), section->sh_size - at));

		uint64_t address = section->sh_addr + at;
		uint64_t slot = decode_x86_stub(plt->binary, relocations, window, address);
		uint32_t size = MIN(x86_stub_size(window), section->sh_size - at);

		if (slot)
			vector_push(&plt->stubs, (struct stub){ slot, address, size, false });
		at += size;
	}
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17 */
static void find_arm64_stubs(struct plt *plt, const Elf64_Shdr *section, const uint32_t *code)
{
	size_t count = section->sh_size / 4;

	for (size_t i = 0; i + 4 <= count; i++) {
		uint32_t adrp = code[i], ldr = code[i + 1], before = i ? code[i - 1] : 0;
		size_t last = i + 3 + (code[i + 3] != ARM64_BR_X17);

		/* After a push it is the PLT's header, which belongs to no one function. */
		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211 ||
		    last >= count || code[last] != ARM64_BR_X17 || before == ARM64_PUSH_X16_X30)
			continue;

		int64_t pages = ((adrp >> 5 & 0x7ffff) << 2) | (adrp >> 29 & 3);
		uint64_t page = (section->sh_addr + 4 * i) & ~0xfffULL;
		size_t first = i - (before == ARM64_BTI_C);

		pages -= (pages & 0x100000) * 2;
		vector_push(&plt->stubs,
			    (struct stub){ .slot = page + pages * 4096 + (ldr >> 10 & 0xfff) * 8,
					   .address = section->sh_addr + 4 * first,
					   .size = 4 * (last + 1 - first) });
	}
}

static int compare_slots(const void *a, const void *b)
{
	return compare_numbers(((const struct stub *)a)->slot, ((const struct stub *)b)->slot);
}

static void find_stubs(struct plt *plt)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf64_Shdr *section = elf_file_section_named(plt->binary, names[i]);
		auto_mem void *code = elf_file_load_section(plt->binary, section, MAX_PLT_BYTES);

		if (code && plt->binary->machine == EM_X86_64)
			find_x86_stubs(plt, section, code);
		else if (code && plt->binary->machine == EM_AARCH64)
			find_arm64_stubs(plt, section, code);
	}
	vector_sort(&plt->stubs, compare_slots);
	plt->stubs_left = plt->stubs.size;
}

static int compare_starts(const void *a, const void *b)
{
	return compare_numbers(((const struct listed_symbol *)a)->start,
			       ((const struct listed_symbol *)b)->start);
}

/* Keeps the best name of each resolver. */
static void find_resolvers(struct plt *plt)
{
	auto_vector VECTOR(struct listed_symbol) all = { 0 };
	struct listed_symbol *best = NULL;

	vector_for_each(symbol, &plt->list->symbols) {
		if (symbol->indirect)
			vector_push(&all, *symbol);
	}
	vector_sort(&all, compare_starts);
	vector_for_each(symbol, &all) {
		if (!best || best->start != symbol->start) {
			vector_push(&plt->resolvers, *symbol);
			best = &plt->resolvers.items[plt->resolvers.size - 1];
		} else if (symbol_list_compare(plt->list, symbol, best) < 0) {
			*best = *symbol;
		}
	}
}

static bool name_by_resolver(const struct plt *plt, uint64_t address, char name[MAX_NAME_BYTES])
{
	struct listed_symbol key;

	if (!plt->resolvers.size || !elf_symbols_place(plt->binary, address, 1, &key))
		return false;
	const struct listed_symbol *resolver = bsearch(
		&key, plt->resolvers.items, plt->resolvers.size, sizeof(key), compare_starts);

	return resolver &&
	       memccpy(name, plt->list->names.items + resolver->name, '\0', MAX_NAME_BYTES);
}

static bool name_by_symbol(const struct elf_file *binary, const Elf64_Shdr *relocations,
			   uint64_t index, char name[MAX_NAME_BYTES])
{
	const Elf64_Shdr *symbols = elf_file_section_at(binary, relocations->sh_link);
	const Elf64_Shdr *names = symbols ? elf_file_section_at(binary, symbols->sh_link) : NULL;
	Elf64_Sym symbol;

	if (!names || index >= symbols->sh_size / sizeof(symbol) ||
	    !elf_file_read(binary, symbols->sh_offset + index * sizeof(symbol), &symbol,
			   sizeof(symbol)) ||
	    symbol.st_name >= names->sh_size)
		return false;
	size_t size = MIN(MAX_NAME_BYTES, names->sh_size - symbol.st_name);

	return elf_file_read(binary, names->sh_offset + symbol.st_name, name, size) &&
	       memchr(name, '\0', size);
}

static void add_stub(struct plt *plt, const struct stub *stub, const char *name)
{
	struct symbol_list *list = plt->list;
	struct listed_symbol symbol = { .name = list->names.size };
	size_t size = strlen(name) + sizeof(SUFFIX);

	plt->name_bytes += size;
	if (plt->name_bytes > MAX_ALL_NAME_BYTES ||
	    !elf_symbols_place(plt->binary, stub->address, stub->size, &symbol))
		return;
	vector_resize(&list->names, list->names.size + size);
	snprintf(list->names.items + symbol.name, size, "%s" SUFFIX, name);
	vector_push(&list->symbols, symbol);
}

static void apply_relocation(struct plt *plt, const Elf64_Shdr *section,
			     const Elf64_Rela *relocation)
{
	struct stub key = { .slot = relocation->r_offset }, *stubs = plt->stubs.items;
	struct stub *stub = bsearch(&key, stubs, plt->stubs.size, sizeof(key), compare_slots);

	if (!stub || stub->relocated)
		return;

	uint32_t indirect =
		plt->binary->machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
	char name[MAX_NAME_BYTES];
	bool named = ELF64_R_TYPE(relocation->r_info) == indirect
			     ? name_by_resolver(plt, relocation->r_addend, name)
			     : name_by_symbol(plt->binary, section, ELF64_R_SYM(relocation->r_info),
					      name);

	while (stub > stubs && stub[-1].slot == key.slot)
		stub--;
	for (; stub < stubs + plt->stubs.size && stub->slot == key.slot; stub++) {
		stub->relocated = true;
		plt->stubs_left--;
		if (named && name[0])
			add_stub(plt, stub, name);
	}
}

/* Backwards, because linkers put the mass of relocations that have no symbol first. */
static void read_relocations(struct plt *plt, const char *section_name)
{
	const Elf64_Shdr *section = elf_file_section_named(plt->binary, section_name);

	if (!section || section->sh_type != SHT_RELA ||
	    !elf_file_holds(plt->binary, section->sh_offset, section->sh_size))
		return;
	for (size_t left = section->sh_size / sizeof(Elf64_Rela); left && plt->stubs_left;) {
		size_t count = MIN(left, RELOCATIONS_PER_READ);

		left -= count;
		auto_mem Elf64_Rela *relocations =
			elf_file_load(plt->binary, section->sh_offset + left * sizeof(Elf64_Rela),
				      count * sizeof(Elf64_Rela));

		for (size_t i = 0; relocations && i < count; i++)
			apply_relocation(plt, section, &relocations[i]);
	}
}

void plt_add_stubs(struct symbol_list *list, const struct elf_file *binary)
{
	struct plt plt = { .list = list, .binary = binary };

	if (!binary->is_64_bit)
		return;
	find_stubs(&plt);
	find_resolvers(&plt);
	read_relocations(&plt, ".rela.plt");
	read_relocations(&plt, ".rela.iplt");
	read_relocations(&plt, ".rela.dyn");
	vector_deinit(&plt.stubs);
	vector_deinit(&plt.resolvers);
}
