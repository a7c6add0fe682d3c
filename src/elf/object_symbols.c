#include "elf/object_symbols.h"

#include <sys/param.h>

#include "elf/elf_symbols.h"
#include "elf/go_binary.h"
#include "elf/plt.h"

#define NEARBY_BYTES 4096
#define MAX_NEARBY_READS 8
/* Unpacking this much MiniDebugInfo takes a few milliseconds. */
#define MAX_NEARBY_PACKED_BYTES (64u << 10)

static bool add_borrowed(struct symbol_list *list, const struct elf_file *elf, int debug_fd)
{
	auto_free(elf_file) struct elf_file *debug = debug_fd >= 0 ? elf_file_new(debug_fd) : NULL;

	return debug && elf_symbols_add_borrowed(list, elf, debug);
}

static bool add_from_debug_file(struct symbol_list *list, const struct elf_file *elf,
				const struct held_file *debug)
{
	size_t own_count = list->symbols.size;

	if (add_borrowed(list, elf, debug->fd) && held_file_unchanged(debug))
		return true;
	list->symbols.size = own_count;
	return false;
}

static bool add_embedded(struct symbol_list *list, const struct elf_file *elf)
{
	auto_close int embedded = debug_file_unpack_embedded(elf);

	return add_borrowed(list, elf, embedded);
}

bool object_symbols_read(const struct object_file *object, const struct held_file *debug,
			 struct symbol_table *table)
{
	auto_symbol_list struct symbol_list list = { 0 };
	const struct elf_file *elf = object->elf;

	if (!elf)
		return false;
	elf_symbols_add_own(&list, elf);
	if (!elf_file_is_unstripped(elf) && !add_from_debug_file(&list, elf, debug) &&
	    !add_embedded(&list, elf) && !elf_file_section_of_type(elf, SHT_SYMTAB))
		go_binary_add_symbols(&list, elf);
	plt_add_stubs(&list, elf);
	if (!held_file_unchanged(&object->file))
		return false;
	symbol_table_deinit(table);
	*table = symbol_table_build(&list);
	return true;
}

static void read_nearby(struct nearby_symbols *nearby, uint64_t offset)
{
	auto_symbol_list struct symbol_list list = { 0 };
	const struct elf_file *elf = nearby->object->elf;
	const Elf64_Shdr *packed = elf_file_section_named(elf, ".gnu_debugdata");

	if (nearby->reads++ < MAX_NEARBY_READS) {
		list.from = offset - MIN(offset, NEARBY_BYTES);
		list.to = offset + NEARBY_BYTES;
	}
	elf_symbols_add_own(&list, elf);
	if (!add_from_debug_file(&list, elf, object_file_debug_for_code(nearby->object)) &&
	    packed && packed->sh_size <= MAX_NEARBY_PACKED_BYTES)
		add_embedded(&list, elf);
	nearby->from = list.from;
	nearby->to = list.to ?: UINT64_MAX;
	symbol_table_deinit(&nearby->table);
	nearby->table = symbol_table_build(&list);
}

bool nearby_symbols_find(struct nearby_symbols *nearby, uint64_t offset, struct symbol *symbol)
{
	if (nearby->object->elf && (offset < nearby->from || offset >= nearby->to))
		read_nearby(nearby, offset);
	return symbol_table_find(&nearby->table, offset, symbol);
}
