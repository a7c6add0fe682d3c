#include "elf/go_binary.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "elf/alias.h"
#include "elf/elf_symbols.h"
#include "elf/go_table.h"
#include "elf/holes.h"

/* A multiple of every size of word and of relocation. */
#define WINDOW_BYTES (96u << 10)
#define MAX_CANDIDATES 16

/* The words of runtime.moduledata. Go 1.20 put two more before MODULE_FUNCTION_DATA. */
enum {
	MODULE_HEADER,
	MODULE_NAMES,
	MODULE_FUNCTIONS = 13,
	MODULE_FUNCTIONS_SIZE,
	MODULE_LAST_PC = 21,
	MODULE_TEXT,
	MODULE_FUNCTION_DATA = 38,
	MODULE_WORDS = 48,
};

/* The runtime's own record of where its tables are. */
struct go_module {
	uint64_t words[MODULE_WORDS];
	struct file_extent table;
};

struct module_search {
	const struct elf_file *elf;
	size_t word_size;
	uint64_t header_address;
	int candidates_left;
	uint64_t module_address;
	struct go_module module;
};

/* Returns true to end the scan. */
typedef bool item_visitor(struct module_search *search, const uint8_t *item, uint64_t address);

bool go_binary_is_go(const struct elf_file *elf)
{
	return elf_file_section_named(elf, ".go.buildinfo") ||
	       elf_file_section_named(elf, ".gopclntab") ||
	       elf_file_section_named(elf, ".data.rel.ro.gopclntab");
}

static bool scan(struct module_search *search, const char *name, size_t item_size,
		 item_visitor *visit)
{
	const Elf64_Shdr *section = elf_file_section_named(search->elf, name);

	if (!section || section->sh_size > MAX_SECTION_BYTES)
		return false;
	for (uint64_t done = 0; done < section->sh_size; done += WINDOW_BYTES) {
		uint64_t hole = file_hole_at(search->elf->fd, section->sh_offset + done);

		done += hole - hole % WINDOW_BYTES;
		if (done >= section->sh_size)
			break;

		size_t size = MIN(WINDOW_BYTES, section->sh_size - done);
		auto_mem uint8_t *bytes =
			elf_file_load(search->elf, section->sh_offset + done, size);

		if (!bytes)
			break;
		for (size_t at = 0; at + item_size <= size; at += item_size) {
			if (visit(search, bytes + at, section->sh_addr + done + at))
				return true;
		}
	}
	return false;
}

static uint64_t word_of(const struct module_search *search, const uint8_t *bytes)
{
	return search->word_size == 8 ? *(const uint64_t *)bytes : *(const uint32_t *)bytes;
}

/* Some linkers leave a position-independent program's pointers only in its relocations. */
static bool scan_relocations(struct module_search *search, item_visitor *visit)
{
	return search->elf->is_64_bit && (scan(search, ".rela.dyn", sizeof(Elf64_Rela), visit) ||
					  scan(search, ".rela", sizeof(Elf64_Rela), visit));
}

static bool relocate_module(struct module_search *search, const uint8_t *item,
			    uint64_t address __attribute__((unused)))
{
	const Elf64_Rela *relocation = (const void *)item;
	uint64_t index = (relocation->r_offset - search->module_address) / sizeof(uint64_t);

	if (index < MODULE_WORDS && !ELF64_R_SYM(relocation->r_info))
		search->module.words[index] = relocation->r_addend;
	return false;
}

static bool try_module(struct module_search *search, uint64_t address)
{
	uint64_t bytes[MODULE_WORDS], *words = search->module.words;

	if (search->candidates_left-- <= 0 ||
	    !elf_file_read_address(search->elf, address, bytes, MODULE_WORDS * search->word_size))
		return false;
	for (size_t i = 0; i < MODULE_WORDS; i++)
		words[i] = word_of(search, (const uint8_t *)bytes + i * search->word_size);
	search->module_address = address;
	if (!words[MODULE_HEADER])
		scan_relocations(search, relocate_module);

	struct file_extent extent = elf_file_locate(search->elf, search->header_address, 0);
	uint64_t size =
		words[MODULE_FUNCTIONS] + words[MODULE_FUNCTIONS_SIZE] - words[MODULE_HEADER];

	search->module.table = (struct file_extent){ extent.offset, size };
	return words[MODULE_NAMES] - search->header_address <= 2 * GO_HEADER_BYTES &&
	       size >= GO_HEADER_BYTES && size <= extent.size &&
	       elf_file_holds(search->elf, extent.offset, MIN(size, GO_HEADER_BYTES)) &&
	       size <= MIN(MAX_SECTION_BYTES, search->elf->size - extent.offset);
}

static bool try_pointer(struct module_search *search, const uint8_t *item, uint64_t address)
{
	return word_of(search, item) == search->header_address && try_module(search, address);
}

static bool try_relocation(struct module_search *search, const uint8_t *item,
			   uint64_t address __attribute__((unused)))
{
	const Elf64_Rela *relocation = (const void *)item;

	return (uint64_t)relocation->r_addend == search->header_address &&
	       try_module(search, relocation->r_offset);
}

/* The module starts with a pointer to the table's header. */
static bool try_header(struct module_search *search, uint64_t address)
{
	search->header_address = address;
	return search->candidates_left-- > 0 &&
	       (scan(search, ".go.module", search->word_size, try_pointer) ||
		scan(search, ".noptrdata", search->word_size, try_pointer) ||
		scan_relocations(search, try_relocation));
}

static bool try_magic(struct module_search *search, const uint8_t *item, uint64_t address)
{
	return (item[0] | 1) == 0xf1 && memcmp(item + 1, "\xff\xff\xff\0\0", 5) == 0 && item[6] &&
	       item[7] == search->word_size && try_header(search, address);
}

static bool find_module(const struct elf_file *elf, struct go_module *module)
{
	struct module_search search = { .elf = elf,
					.word_size = elf->is_64_bit ? 8 : 4,
					.candidates_left = MAX_CANDIDATES };
	const Elf64_Shdr *section =
		elf_file_section_named(elf, ".gopclntab")
			?: elf_file_section_named(elf, ".data.rel.ro.gopclntab");
	/* An external linker merges the latter section into another. */
	bool found =
		go_binary_is_go(elf) && (section ? try_header(&search, section->sh_addr)
						 : scan(&search, ".data.rel.ro", 8, try_magic));

	*module = search.module;
	return found;
}

/* In text that was split into sections with gaps between them, positions are not offsets. */
static bool parse_table(const struct go_module *module, const uint8_t *bytes,
			struct go_table *table)
{
	return go_table_parse((struct go_bytes){ bytes, module->table.size }, table) &&
	       module->words[MODULE_TEXT] + go_table_text_size(table) ==
		       module->words[MODULE_LAST_PC];
}

static bool read_part(const struct elf_file *elf, const struct go_module *module, uint8_t *bytes,
		      struct go_bytes part)
{
	size_t at = part.data - bytes;

	return elf_file_holds(elf, module->table.offset + at, part.size) &&
	       elf_file_read(elf, module->table.offset + at, bytes + at, part.size);
}

/* Returns the bytes that `table` borrows, or NULL. The parts that are not read take no memory. */
static uint8_t *load_functions(const struct elf_file *elf, struct go_module *module,
			       struct go_table *table)
{
	if (!find_module(elf, module))
		return NULL;

	auto_mem uint8_t *bytes = xcalloc(module->table.size, 1);

	if (!read_part(elf, module, bytes, (struct go_bytes){ bytes, GO_HEADER_BYTES }) ||
	    !go_table_parse((struct go_bytes){ bytes, module->table.size }, table) ||
	    table->function_count > MAX_SYMBOLS || !read_part(elf, module, bytes, table->names) ||
	    !read_part(elf, module, bytes, table->functions) || !parse_table(module, bytes, table))
		return NULL;
	return take(bytes);
}

void go_binary_add_symbols(struct symbol_list *list, const struct elf_file *elf)
{
	struct go_module module;
	struct go_table table;
	auto_mem uint8_t *bytes = load_functions(elf, &module, &table);

	if (!bytes)
		return;

	size_t first_name = list->names.size;

	vector_resize(&list->names, first_name + table.names.size + 1);
	memcpy(list->names.items + first_name, table.names.data, table.names.size);
	for (uint32_t i = 0; i < table.function_count; i++) {
		struct listed_symbol symbol = { .binding = BINDING_LOCAL, .borrowed = true };
		struct go_function function;

		if (!go_table_function(&table, i, &function) ||
		    !elf_symbols_place(elf, module.words[MODULE_TEXT] + function.start,
				       function.end - function.start, &symbol))
			continue;
		symbol.name = first_name + (function.name - (const char *)table.names.data);
		vector_push(&list->symbols, symbol);
	}
}

void go_binary_visit_code(const struct elf_file *elf, go_code_visitor *visit, void *context)
{
	struct go_module module;
	struct go_table table;
	auto_mem uint8_t *bytes = load_functions(elf, &module, &table);

	if (!bytes)
		return;

	struct file_extent text = elf_file_locate(elf, module.words[MODULE_TEXT], PF_X);
	uint64_t values_offset = module.table.offset + (table.values.data - bytes);

	for (uint32_t i = 0; i < table.function_count; i++) {
		struct go_function function;

		if (!go_table_function(&table, i, &function) || function.end > text.size ||
		    !function.frame_sizes || function.frame_sizes >= table.values.size)
			continue;
		visit(context,
		      &(struct go_code){ .name = function.name,
					 .text = { text.offset + function.start,
						   function.end - function.start },
					 .frame_sizes_offset = values_offset + function.frame_sizes,
					 .sets_sp = function.sets_sp });
	}
}

static struct go_bytes find_function_data(const struct elf_file *elf, const uint8_t *image,
					  const struct go_module *module,
					  const struct go_table *table)
{
	struct file_extent extent = elf_file_locate(
		elf, module->words[MODULE_FUNCTION_DATA + 2 * table->since_1_20], 0);

	if (extent.offset >= elf->size)
		return (struct go_bytes){ 0 };
	return (struct go_bytes){ image + extent.offset,
				  MIN(extent.size, elf->size - extent.offset) };
}

static void answer_from(struct line_query *query, const struct elf_file *elf, const uint8_t *image,
			const struct go_module *module)
{
	struct go_line lines[GO_MAX_INLINING];
	struct go_table table;

	if (!parse_table(module, image + module->table.offset, &table))
		return;

	struct go_bytes function_data = find_function_data(elf, image, module, &table);

	vector_for_each(place, &query->places) {
		uint64_t position = place->address - module->words[MODULE_TEXT];
		size_t count = position < go_table_text_size(&table)
				       ? go_table_lines(&table, function_data, position, lines)
				       : 0;

		for (size_t i = 0; i < count && lines[0].file[0]; i++)
			line_query_answer(
				query, place, i + 1 < count ? lines[i].function : "", lines[i].file,
				(struct source_position){ lines[i].line,
							  .start_line = lines[i].start_line });
	}
}

void go_binary_answer(struct line_query *query, const struct elf_file *elf)
{
	struct go_module module;

	if (!find_module(elf, &module))
		return;

	uint8_t *image = mmap(NULL, elf->size, PROT_READ, MAP_PRIVATE, elf->fd, 0);

	if (image == MAP_FAILED)
		return;
	answer_from(query, elf, image, &module);
	munmap(image, elf->size);
}
