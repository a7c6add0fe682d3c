#include "elf/elf_symbols.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "elf/alias.h"
#include "elf/sizeless.h"

#define SYMBOLS_PER_READ 2048
#define MAX_SINGLE_NAME_BYTES 128
#define MAX_DYNAMIC_ENTRIES 4096
/* glibc puts this before the name that a function has in its source. */
#define GLIBC_INTERNAL "__GI_"

struct table_place {
	uint64_t symbols_offset, count;
	uint64_t names_offset, names_size;
};

struct table_reader {
	struct symbol_list *list;
	const struct elf_file *binary, *source;
	struct sizeless_ruler *ruler;
	struct table_place place;
	size_t first_name;
	bool has_code;
};

bool elf_symbols_place(const struct elf_file *binary, uint64_t address, uint64_t size,
		       struct listed_symbol *symbol)
{
	struct file_extent extent = elf_file_locate(binary, address, PF_X);

	size = MIN(size, extent.size);
	if (!size || extent.offset > UINT32_MAX || size > UINT32_MAX - extent.offset)
		return false;
	symbol->start = extent.offset;
	symbol->end = extent.offset + size;
	return true;
}

/* The bytes from a symbol to the end of its section; 0 if that holds no code. */
static uint64_t room_for_code(const struct elf_file *source, const Elf64_Sym *symbol)
{
	int type = ELF64_ST_TYPE(symbol->st_info);

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return 0;
	if (!source->sections.size)
		return symbol->st_shndx != SHN_UNDEF && type != STT_NOTYPE ? UINT64_MAX : 0;

	const Elf64_Shdr *section = elf_file_section_at(source, symbol->st_shndx);

	if (!section || !(section->sh_flags & SHF_EXECINSTR))
		return 0;
	uint64_t within = symbol->st_value - section->sh_addr;

	return within < section->sh_size ? section->sh_size - within : 0;
}

/* Arm's $x and $d, assemblers' own labels, and the linker's marks for the start of a section. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || strncmp(name, ".L", 2) == 0 || strncmp(name, "__start_", 8) == 0;
}

static enum binding binding_of(const Elf64_Sym *symbol)
{
	int binding = ELF64_ST_BIND(symbol->st_info);

	if (binding == STB_LOCAL)
		return BINDING_LOCAL;
	return binding == STB_WEAK ? BINDING_WEAK : BINDING_GLOBAL;
}

static bool is_in_range(const struct table_reader *reader, const Elf64_Sym *symbol)
{
	struct listed_symbol placed;

	return elf_symbols_place(reader->binary, symbol->st_value, symbol->st_size ?: 1, &placed) &&
	       placed.start < reader->list->to && placed.end > reader->list->from;
}

/* For the few symbols of a range. Their names only tell special code apart, so they may be cut. */
static uint32_t append_name(struct table_reader *reader, const Elf64_Sym *symbol)
{
	size_t at = reader->list->names.size;
	size_t size = MIN(MAX_SINGLE_NAME_BYTES, reader->place.names_size - symbol->st_name);

	vector_resize(&reader->list->names, at + size + 1);
	elf_file_read(reader->source, reader->place.names_offset + symbol->st_name,
		      reader->list->names.items + at, size);
	return at;
}

static void add_symbol(struct table_reader *reader, const Elf64_Sym *symbol)
{
	uint64_t room = room_for_code(reader->source, symbol);

	if (!room || symbol->st_name >= reader->place.names_size)
		return;
	reader->has_code = true;
	if (reader->list->to && !is_in_range(reader, symbol))
		return;

	int type = ELF64_ST_TYPE(symbol->st_info);
	struct listed_symbol listed = { .name = reader->list->to
							? append_name(reader, symbol)
							: reader->first_name + symbol->st_name,
					.binding = binding_of(symbol),
					.borrowed = reader->source != reader->binary,
					.indirect = type == STT_GNU_IFUNC };
	const char *name = reader->list->names.items + listed.name;
	uint64_t size = symbol->st_size;

	if (!name[0] || (type == STT_NOTYPE && !size && is_marker(name)))
		return;
	if (starts_with(name, GLIBC_INTERNAL))
		listed.name += strlen(GLIBC_INTERNAL);
	if (!size) {
		size = sizeless_measure(reader->ruler, name, symbol->st_value);
		listed.kind = SYMBOL_MEASURED;
	}
	if (!size) {
		size = 1;
		listed.kind = type == STT_NOTYPE && listed.binding == BINDING_LOCAL ? SYMBOL_LABEL
										    : SYMBOL_ENTRY;
	}
	if (elf_symbols_place(reader->binary, symbol->st_value, MIN(size, room), &listed))
		vector_push(&reader->list->symbols, listed);
}

static bool append_names(struct symbol_list *list, const struct elf_file *source,
			 struct table_place place)
{
	if (!elf_file_holds(source, place.names_offset, place.names_size))
		return false;
	vector_reserve(&list->names, list->names.size + place.names_size + 1);

	char *names = list->names.items + list->names.size, *end = names + place.names_size;

	if (!elf_file_read(source, place.names_offset, names, place.names_size))
		return false;
	*end = '\0';
	list->names.size += place.names_size + 1;
	/* Cuts off versions, as in memcpy@@GLIBC_2.14. */
	for (char *at = names; (at = memchr(at, '@', end - at));)
		*at = '\0';
	return true;
}

/* .dynsym is in the order of its hash table, so each name would be a cache miss in turn. */
static void prefetch_names(const struct table_reader *reader, const char *symbols, size_t count)
{
	size_t size = elf_file_symbol_size(reader->source);

	for (size_t i = 0; i < count; i++) {
		/* st_name comes first in both classes. */
		uint32_t name = *(const uint32_t *)(symbols + i * size);

		if (name < reader->place.names_size)
			__builtin_prefetch(reader->list->names.items + reader->first_name + name, 0,
					   2);
	}
}

/* Returns whether the table has symbols of code. */
static bool add_table(struct symbol_list *list, const struct elf_file *binary,
		      const struct elf_file *source, struct table_place place)
{
	auto_sizeless_ruler struct sizeless_ruler ruler = sizeless_ruler_for(binary);
	struct table_reader reader = {
		list, binary, source, &ruler, place, list->names.size, false
	};
	size_t size = elf_file_symbol_size(source);

	if (!place.count || place.count > MAX_SYMBOLS ||
	    !elf_file_holds(source, place.symbols_offset, place.count * size) ||
	    (!list->to && !append_names(list, source, place)))
		return false;
	if (!list->to)
		vector_reserve(&list->symbols, list->symbols.size + place.count);
	for (size_t first = 0; first < place.count; first += SYMBOLS_PER_READ) {
		size_t count = MIN(SYMBOLS_PER_READ, place.count - first);
		auto_mem char *bytes =
			elf_file_load(source, place.symbols_offset + first * size, count * size);

		if (bytes && !list->to)
			prefetch_names(&reader, bytes, count);
		for (size_t i = 0; bytes && i < count; i++) {
			Elf64_Sym symbol = elf_file_decode_symbol(source, bytes + i * size);

			add_symbol(&reader, &symbol);
		}
	}
	return reader.has_code;
}

static struct table_place find_in_sections(const struct elf_file *elf, uint32_t type)
{
	const Elf64_Shdr *symbols = elf_file_section_of_type(elf, type);
	const Elf64_Shdr *names = symbols ? elf_file_section_at(elf, symbols->sh_link) : NULL;

	if (!names || names->sh_type != SHT_STRTAB ||
	    ((symbols->sh_flags | names->sh_flags) & SHF_COMPRESSED))
		return (struct table_place){ 0 };
	return (struct table_place){ symbols->sh_offset,
				     symbols->sh_size / elf_file_symbol_size(elf), names->sh_offset,
				     names->sh_size };
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_from_gnu_hash(const struct elf_file *elf, uint64_t address)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, shift;
	} header;

	if (!elf_file_read_address(elf, address, &header, sizeof(header)))
		return 0;

	uint64_t offset = elf_file_locate(elf, address, 0).offset + sizeof(header) +
			  header.filter_words * sizeof(uint64_t);
	auto_mem uint32_t *buckets = elf_file_load(elf, offset, header.bucket_count * 4ULL);
	uint64_t last = 0;

	for (size_t i = 0; buckets && i < header.bucket_count; i++)
		last = MAX(last, buckets[i]);
	if (last < header.first_symbol)
		return 0;

	uint32_t chain[256];
	ssize_t length = pread(elf->fd, chain, sizeof(chain),
			       offset + (header.bucket_count + last - header.first_symbol) * 4);

	for (ssize_t i = 0; i < length / 4; i++) {
		if (chain[i] & 1)
			return last + i + 1;
	}
	return 0;
}

/* For a file without section headers, the way that the dynamic loader finds .dynsym. */
static struct table_place find_in_dynamic_segment(const struct elf_file *elf)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(elf, PT_DYNAMIC);
	struct table_place place = { 0 };

	if (!segment || !elf->is_64_bit)
		return place;

	size_t count = MIN(segment->p_filesz / sizeof(Elf64_Dyn), MAX_DYNAMIC_ENTRIES);
	auto_mem Elf64_Dyn *entries =
		elf_file_load(elf, segment->p_offset, count * sizeof(*entries));
	uint64_t gnu_hash = 0;
	uint32_t hash[2];

	for (size_t i = 0; entries && i < count && entries[i].d_tag != DT_NULL; i++) {
		uint64_t value = entries[i].d_un.d_val;

		if (entries[i].d_tag == DT_SYMTAB)
			place.symbols_offset = elf_file_locate(elf, value, 0).offset;
		else if (entries[i].d_tag == DT_STRTAB)
			place.names_offset = elf_file_locate(elf, value, 0).offset;
		else if (entries[i].d_tag == DT_STRSZ)
			place.names_size = value;
		else if (entries[i].d_tag == DT_GNU_HASH)
			gnu_hash = value;
		else if (entries[i].d_tag == DT_HASH &&
			 elf_file_read_address(elf, value, hash, sizeof(hash)))
			place.count = hash[1];
	}
	if (!place.count && gnu_hash)
		place.count = count_from_gnu_hash(elf, gnu_hash);
	return place.symbols_offset && place.names_offset ? place : (struct table_place){ 0 };
}

void elf_symbols_add_own(struct symbol_list *list, const struct elf_file *binary)
{
	struct table_place all = find_in_sections(binary, SHT_SYMTAB);
	struct table_place exported = binary->sections.size ? find_in_sections(binary, SHT_DYNSYM)
							    : find_in_dynamic_segment(binary);

	/* .symtab repeats .dynsym, unless it was stripped down to a few chosen names. */
	if (!add_table(list, binary, binary, all) || all.count <= exported.count)
		add_table(list, binary, binary, exported);
}

bool elf_symbols_add_borrowed(struct symbol_list *list, const struct elf_file *binary,
			      const struct elf_file *debug)
{
	return add_table(list, binary, debug, find_in_sections(debug, SHT_SYMTAB));
}
