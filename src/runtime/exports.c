#include "runtime/exports.h"

#include <string.h>

#include "base/alloc.h"

#define MAX_NAME_BYTES 128
/* A linker's chains hold a few symbols. */
#define MAX_CHAIN 256
#define MAX_TABLE_BYTES (32 << 20)

static bool read_item(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t offset,
		      void *item, size_t size)
{
	return section && offset < section->sh_size && size <= section->sh_size - offset &&
	       elf_file_read(elf, section->sh_offset + offset, item, size);
}

/* 0 past the end, which is what ends a search. */
static uint32_t word_at(const struct elf_file *elf, const Elf64_Shdr *table, uint64_t index)
{
	uint32_t word;

	return read_item(elf, table, index * sizeof(word), &word, sizeof(word)) ? word : 0;
}

static Elf64_Sym symbol_if_named(const struct elf_file *elf, const Elf64_Shdr *table,
				 uint64_t index, const char *name)
{
	const Elf64_Shdr *symbols = elf_file_section_at(elf, table->sh_link);
	size_t size = strlen(name) + 1;
	char text[MAX_NAME_BYTES];
	Elf64_Sym symbol;

	if (size > sizeof(text) ||
	    !read_item(elf, symbols, index * sizeof(symbol), &symbol, sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    !read_item(elf, elf_file_section_at(elf, symbols->sh_link), symbol.st_name, text,
		       size) ||
	    memcmp(text, name, size))
		return (Elf64_Sym){ 0 };
	return symbol;
}

static Elf64_Sym find_by_gnu_hash(const struct elf_file *elf, const Elf64_Shdr *table,
				  const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
	} head;
	Elf64_Sym symbol = { 0 };
	uint32_t hash = 5381;

	if (!read_item(elf, table, 0, &head, sizeof(head)) || !head.bucket_count)
		return symbol;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;

	uint64_t buckets = 4 + 2ULL * head.bloom_words;
	uint64_t first = word_at(elf, table, buckets + hash % head.bucket_count);

	for (uint64_t i = first; first && !symbol.st_value && i < first + MAX_CHAIN; i++) {
		uint32_t link =
			word_at(elf, table, buckets + head.bucket_count + i - head.first_symbol);

		if (link >> 1 == hash >> 1)
			symbol = symbol_if_named(elf, table, i, name);
		if (link & 1)
			break;
	}
	return symbol;
}

static Elf64_Sym find_by_sysv_hash(const struct elf_file *elf, const Elf64_Shdr *table,
				   const char *name)
{
	uint64_t bucket_count = word_at(elf, table, 0);
	Elf64_Sym symbol = { 0 };
	uint32_t hash = 0;

	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (uint8_t)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}

	uint32_t index = bucket_count ? word_at(elf, table, 2 + hash % bucket_count) : 0;

	for (int step = 0; index && !symbol.st_value && step < MAX_CHAIN; step++) {
		symbol = symbol_if_named(elf, table, index, name);
		index = word_at(elf, table, 2 + bucket_count + index);
	}
	return symbol;
}

Elf64_Sym export_symbol(const struct elf_file *elf, const char *name)
{
	const Elf64_Shdr *gnu = elf_file_section_of_type(elf, SHT_GNU_HASH);

	if (!elf->is_64_bit)
		return (Elf64_Sym){ 0 };
	return gnu ? find_by_gnu_hash(elf, gnu, name)
		   : find_by_sysv_hash(elf, elf_file_section_of_type(elf, SHT_HASH), name);
}

uint64_t export_address(const struct elf_file *elf, const char *name)
{
	return export_symbol(elf, name).st_value;
}

Elf64_Sym any_symbol(const struct elf_file *elf, const char *name)
{
	Elf64_Sym exported = export_symbol(elf, name);
	const Elf64_Shdr *table = elf_file_section_of_type(elf, SHT_SYMTAB);
	const Elf64_Shdr *texts = table ? elf_file_section_at(elf, table->sh_link) : NULL;

	if (exported.st_value || !texts || !elf->is_64_bit)
		return exported;

	auto_mem Elf64_Sym *symbols = elf_file_load_section(elf, table, MAX_TABLE_BYTES);
	auto_mem char *names = elf_file_load_section(elf, texts, MAX_TABLE_BYTES);

	for (size_t i = 0; symbols && names && i < table->sh_size / sizeof(*symbols); i++) {
		if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name < texts->sh_size &&
		    !strcmp(names + symbols[i].st_name, name))
			return symbols[i];
	}
	return exported;
}

bool export_read(const struct elf_file *elf, const char *name, void *value, size_t size)
{
	uint64_t address = export_address(elf, name);

	return address && elf_file_read_address(elf, address, value, size);
}

enum runtime_kind runtime_of_file(const struct elf_file *elf)
{
	for (enum runtime_kind kind = RUNTIME_NONE + 1; kind < RUNTIME_KINDS; kind++) {
		const struct runtime_ops *runtime = runtime_list[kind];

		if (export_address(elf, runtime->marker) ||
		    (elf->is_64_bit && runtime->section &&
		     elf_file_section_named(elf, runtime->section)))
			return kind;
	}
	return RUNTIME_NONE;
}
