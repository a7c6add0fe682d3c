#include "published/tls.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "runtime/exports.h"

#define MAX_RELOCATION_BYTES (16 << 20)
#define MAX_TLS_RELOCATIONS 4096
#define MAX_MODULES 4096
#define MAX_NAME_BYTES 64
/* A descriptor holds an offset in static storage, or else an address. */
#define LARGEST_STATIC_OFFSET (1 << 22)
#define ARM64_CONTROL_BLOCK_BYTES 16

struct tls_place tls_in_program(const struct elf_file *elf, const char *name)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(elf, PT_TLS);
	Elf64_Sym symbol = segment ? any_symbol(elf, name) : (Elf64_Sym){ 0 };

	if (!segment || ELF64_ST_TYPE(symbol.st_info) != STT_TLS)
		return (struct tls_place){ 0 };

	/* The block keeps the segment's alignment: after the control block on arm64, before it on
	 * x86. */
	uint64_t mask = MAX(segment->p_align, 1) - 1;
	uint64_t start =
		ARCH_ARM64 ? ARM64_CONTROL_BLOCK_BYTES +
				     ((segment->p_vaddr - ARM64_CONTROL_BLOCK_BYTES) & mask)
			   : -(segment->p_memsz + (-(segment->p_vaddr + segment->p_memsz) & mask));

	return (struct tls_place){ .offset = start + symbol.st_value, .is_known = true };
}

static struct tls_place in_module(const struct loaded_library *library, const uint64_t index[2])
{
	return (struct tls_place){ .module = index[0],
				   .offset = index[1],
				   .vector = !ARCH_ARM64	? 8
					     : library->is_musl ? -8
								: 0,
				   .stride = library->is_musl ? 8 : 16,
				   .is_known = index[0] && index[0] < MAX_MODULES };
}

enum tls_access {
	ACCESS_NONE,
	ACCESS_OFFSET,
	ACCESS_MODULE,
	ACCESS_DESCRIPTOR,
};

static enum tls_access access_of(const Elf64_Rela *relocation)
{
	switch (ELF64_R_TYPE(relocation->r_info)) {
	case ARCH_ARM64 ? R_AARCH64_TLS_TPREL:
	R_X86_64_TPOFF64:
		return ACCESS_OFFSET;
	case ARCH_ARM64 ? R_AARCH64_TLS_DTPMOD:
	R_X86_64_DTPMOD64:
		return ACCESS_MODULE;
	case ARCH_ARM64 ? R_AARCH64_TLSDESC:
	R_X86_64_TLSDESC:
		return ACCESS_DESCRIPTOR;
	default:
		return ACCESS_NONE;
	}
}

static bool read_words(const struct loaded_library *library, uint64_t address, uint64_t *words,
		       ssize_t count)
{
	return pread(library->memory_fd, words, 8 * count, address) == 8 * count;
}

static struct tls_place follow(const struct loaded_library *library, enum tls_access access,
			       uint64_t slot)
{
	uint64_t words[2] = { 0 };

	if (!read_words(library, slot, words, access == ACCESS_OFFSET ? 1 : 2))
		return (struct tls_place){ 0 };
	if (access == ACCESS_OFFSET)
		return (struct tls_place){ .offset = words[0], .is_known = words[0] };
	if (access == ACCESS_MODULE)
		return in_module(library, words);
	if ((int64_t)words[1] < LARGEST_STATIC_OFFSET)
		return (struct tls_place){ .offset = words[1], .is_known = words[1] };
	return read_words(library, words[1], words, 2) ? in_module(library, words)
						       : (struct tls_place){ 0 };
}

static bool is_of_symbol(const struct elf_file *elf, const Elf64_Shdr *table,
			 const Elf64_Rela *relocation, const char *name)
{
	const Elf64_Shdr *symbols = elf_file_section_at(elf, table->sh_link);
	const Elf64_Shdr *names = symbols ? elf_file_section_at(elf, symbols->sh_link) : NULL;
	size_t size = MIN(strlen(name) + 1, MAX_NAME_BYTES);
	char text[MAX_NAME_BYTES];
	Elf64_Sym symbol;

	return names &&
	       elf_file_read(elf,
			     symbols->sh_offset + ELF64_R_SYM(relocation->r_info) * sizeof(symbol),
			     &symbol, sizeof(symbol)) &&
	       elf_file_read(elf, names->sh_offset + symbol.st_name, text, size) &&
	       !memcmp(text, name, size);
}

/* What is added to the file's addresses. */
static uint64_t bias_of(const struct loaded_library *library)
{
	vector_for_each(segment, &library->elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return library->origin + segment->p_offset - segment->p_vaddr;
	}
	return 0;
}

struct tls_place tls_in_library(const struct loaded_library *library, const char *name)
{
	static const char *const tables[] = { ".rela.dyn", ".rela.plt" };
	const struct elf_file *elf = library->elf;
	int tries = MAX_TLS_RELOCATIONS;

	if (ELF64_ST_TYPE(export_symbol(elf, name).st_info) != STT_TLS)
		return (struct tls_place){ 0 };
	for (size_t t = 0; t < ARRAY_SIZE(tables); t++) {
		const Elf64_Shdr *table = elf_file_section_named(elf, tables[t]);
		auto_mem Elf64_Rela *items =
			elf_file_load_section(elf, table, MAX_RELOCATION_BYTES);

		for (size_t i = 0; items && i < table->sh_size / sizeof(*items); i++) {
			if (access_of(&items[i]) && tries-- > 0 &&
			    is_of_symbol(elf, table, &items[i], name))
				return follow(library, access_of(&items[i]),
					      bias_of(library) + items[i].r_offset);
		}
	}
	return (struct tls_place){ 0 };
}
