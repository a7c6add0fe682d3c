#include "elf/variables.h"

#include <string.h>

#include "base/search.h"

#define MOST_TABLE_BYTES (128u << 20)

static int by_address(const void *left, const void *right)
{
	const struct variable *a = left, *b = right;

	/* Of aliases the last is found, which is then the one with the fewest underscores. */
	return compare_numbers(a->address, b->address)
		       ?: compare_numbers(strspn(b->name, "_"), strspn(a->name, "_"));
}

void variables_add(struct variables *variables, const struct elf_file *elf)
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, SHT_SYMTAB)
					  ?: elf_file_section_of_type(elf, SHT_DYNSYM);
	const Elf64_Shdr *strings = table ? elf_file_section_at(elf, table->sh_link) : NULL;
	auto_mem char *symbols = elf_file_load_section(elf, table, MOST_TABLE_BYTES);
	char *names =
		symbols && strings ? elf_file_load_section(elf, strings, MOST_TABLE_BYTES) : NULL;
	size_t size = elf_file_symbol_size(elf);

	if (!names)
		return;
	vector_push(&variables->string_tables, names);
	/* Cuts off versions, as in stdout@GLIBC_2.2.5. */
	for (char *at = names; (at = memchr(at, '@', names + strings->sh_size - at));)
		*at = '\0';
	for (size_t at = 0; at + size <= table->sh_size; at += size) {
		Elf64_Sym symbol = elf_file_decode_symbol(elf, symbols + at);

		if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size &&
		    symbol.st_shndx != SHN_UNDEF && symbol.st_name < strings->sh_size &&
		    names[symbol.st_name])
			vector_push(&variables->sorted,
				    (struct variable){ symbol.st_value, symbol.st_size,
						       names + symbol.st_name });
	}
	vector_sort(&variables->sorted, by_address);
}

struct variables variables_of(const struct object_file *object)
{
	struct variables variables = { 0 };
	int debug_fd = object_file_debug_for_code(object)->fd;
	auto_free(elf_file) struct elf_file *debug = debug_fd < 0 ? NULL : elf_file_new(debug_fd);

	if (debug)
		variables_add(&variables, debug);
	if (object->elf && !variables.sorted.size)
		variables_add(&variables, object->elf);
	if (!object_file_unchanged(object))
		variables.sorted.size = 0;
	return variables;
}

void variables_deinit(struct variables *variables)
{
	vector_for_each(names, &variables->string_tables)
		free(*names);
	vector_deinit(&variables->string_tables);
	vector_deinit(&variables->sorted);
}

const struct variable *variables_find(const struct variables *variables, uint64_t address)
{
	const struct variable *sorted = variables->sorted.items;
	size_t after = partition_point(i, 0, variables->sorted.size, sorted[i].address <= address);

	return after && address - sorted[after - 1].address < sorted[after - 1].size
		       ? &sorted[after - 1]
		       : NULL;
}

bool elf_file_data_address(const struct elf_file *elf, uint64_t offset, uint64_t *address)
{
	bool found = false;

	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    offset - segment->p_offset < segment->p_memsz) {
			*address = segment->p_vaddr + offset - segment->p_offset;
			found = true;
		}
	}
	return found;
}
