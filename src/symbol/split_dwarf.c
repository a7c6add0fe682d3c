#include "symbol/split_dwarf.h"

#include <dwarf.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "symbol/split_files.h"

#define INDEX_HEADER_BYTES 16

/* The sections of which each unit of a package has a piece, by their numbers in its index. */
static const struct {
	const char *name;
	uint32_t number;
} pieces[] = { { "info", 1 }, { "abbrev", 3 }, { "str_offsets", 6 }, { "rnglists", 8 } };

struct split_dwarf {
	const struct dwarf_file *program;
	int fd;
	struct split_files_header *gathered; /* NULL for a package */
	struct dwarf_file file;
	struct dwarf_section index, whole[ARRAY_SIZE(pieces)];

	/* Of the open unit. */
	struct dwarf_section entries, addresses, lists;
	Dwarf_Half version;
	uint8_t offset_size;
	Dwarf_Addr base;
};

struct split_dwarf *split_dwarf_new(const struct dwarf_file *program, int fd)
{
	auto_free(split_dwarf) struct split_dwarf *split = xcalloc(1, sizeof(*split));
	uint64_t magic = 0;

	split->program = program;
	split->fd = fd;
	if (fd < 0 || pread(fd, &magic, sizeof(magic), 0) < 0)
		return NULL;
	if (magic == SPLIT_FILES_MAGIC) {
		split->gathered = xcalloc(1, sizeof(*split->gathered));
		return pread(fd, split->gathered, sizeof(*split->gathered), 0) > 0 ? take(split)
										   : NULL;
	}

	auto_free(elf_file) struct elf_file *elf = elf_file_new_of_any_type(fd);

	if (!elf || !elf_file_section_named(elf, ".debug_cu_index"))
		return NULL;
	split->file = dwarf_file_open(fd, 0, 0);
	split->index = dwarf_file_section(&split->file, "cu_index");
	dwarf_file_hide(&split->file, "cu_index");
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
		split->whole[i] = dwarf_file_section(&split->file, pieces[i].name);
	return take(split);
}

void split_dwarf_free(struct split_dwarf *split)
{
	if (!split)
		return;
	dwarf_file_close(&split->file);
	free(split->gathered);
	free(split);
}

static struct dwarf_section rest_of(struct dwarf_section section, uint64_t offset)
{
	return offset < section.size
		       ? (struct dwarf_section){ section.bytes + offset, section.size - offset }
		       : (struct dwarf_section){ (const uint8_t *)"", 0 };
}

static struct cursor cursor_in(struct dwarf_section section, uint64_t offset)
{
	section = rest_of(section, offset);
	return (struct cursor){ section.bytes, section.bytes + section.size, false };
}

/* 0 outside the section. */
static uint64_t number_at(struct dwarf_section section, uint64_t offset, size_t size)
{
	struct cursor cursor = cursor_in(section, offset);

	return cursor_fixed(&cursor, size);
}

/* Leaves libelf with only the unit's piece of each section. */
static bool select_in_package(struct split_dwarf *split, uint64_t id)
{
	struct dwarf_section index = split->index;
	uint64_t columns = number_at(index, 4, 4), units = number_at(index, 8, 4);
	uint64_t slots = MIN(number_at(index, 12, 4), index.size / 12), slot = 0;

	while (slot < slots && number_at(index, INDEX_HEADER_BYTES + 8 * slot, 8) != id)
		slot++;

	uint64_t row = number_at(index, INDEX_HEADER_BYTES + 8 * slots + 4 * slot, 4);
	uint64_t table = INDEX_HEADER_BYTES + 12 * slots;

	if (slot == slots || !row || row > units || columns > UINT8_MAX)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		Elf_Data *data = dwarf_file_data(&split->file, pieces[i].name);

		for (uint64_t column = 0; data && column < columns; column++) {
			uint64_t cell = table + 4 * (row * columns + column);
			struct dwarf_section piece =
				rest_of(split->whole[i], number_at(index, cell, 4));
			uint64_t size = number_at(index, cell + 4 * units * columns, 4);

			if (number_at(index, table + 4 * column, 4) == pieces[i].number) {
				data->d_buf = (void *)piece.bytes;
				data->d_size = MIN(piece.size, size);
			}
		}
	}
	return true;
}

static bool find_unit(struct split_dwarf *split, uint64_t id, Dwarf_Die *die)
{
	if (!dwarf_file_begin(&split->file))
		return false;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(split->file.dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0;) {
		uint64_t its_id;
		uint8_t type;

		if (dwarf_cu_info(unit, &split->version, &type, die, NULL, &its_id, NULL,
				  &split->offset_size) == 0 &&
		    type != DW_UT_split_type && its_id == id)
			return true;
	}
	return false;
}

static bool find_in_gathered(struct split_dwarf *split, uint64_t id, Dwarf_Die *die)
{
	const struct split_files_header *all = split->gathered;

	for (size_t i = 0; i < MIN(all->count, MAX_SPLIT_FILES); i++) {
		if (all->files[i].key != (uint32_t)id)
			continue;
		dwarf_file_close(&split->file);
		split->file = dwarf_file_open(split->fd, all->files[i].offset, all->files[i].size);
		if (find_unit(split, id, die))
			return true;
	}
	return false;
}

/* As it is written: libdw would look for what it refers to. */
static uint64_t raw_value(struct dwarf_section entries, const Dwarf_Attribute *attribute,
			  size_t offset_size)
{
	struct cursor cursor =
		cursor_in(entries, (uintptr_t)attribute->valp - (uintptr_t)entries.bytes);

	switch (attribute->form) {
	case DW_FORM_addrx1:
		return cursor_fixed(&cursor, 1);
	case DW_FORM_addrx2:
		return cursor_fixed(&cursor, 2);
	case DW_FORM_addrx3:
		return cursor_fixed(&cursor, 3);
	case DW_FORM_addrx4:
		return cursor_fixed(&cursor, 4);
	case DW_FORM_sec_offset:
		return cursor_fixed(&cursor, offset_size);
	default:
		return cursor_leb128(&cursor);
	}
}

/* What follows the place in one of the program's sections at which the skeleton points. */
static struct dwarf_section part_for_unit(const struct split_dwarf *split, Dwarf_Die *skeleton,
					  unsigned int name, const char *section)
{
	Dwarf_Attribute attribute;

	return rest_of(dwarf_file_section(split->program, section),
		       dwarf_attr(skeleton, name, &attribute)
			       ? raw_value(dwarf_file_section(split->program, "info"), &attribute,
					   split->offset_size)
			       : 0);
}

bool split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
	uint64_t id;

	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
	    !(split->gathered ? find_in_gathered(split, id, unit)
			      : select_in_package(split, id) && find_unit(split, id, unit)))
		return false;

	bool is_standard = split->version >= 5;

	split->entries = dwarf_file_section(&split->file, "info");
	split->addresses = part_for_unit(
		split, skeleton, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base, "addr");
	split->lists = is_standard
			       ? dwarf_file_section(&split->file, "rnglists")
			       : part_for_unit(split, skeleton, DW_AT_GNU_ranges_base, "ranges");
	if (dwarf_lowpc(skeleton, &split->base) != 0)
		split->base = 0;
	return true;
}

static uint64_t address_at(const struct split_dwarf *split, uint64_t index)
{
	return number_at(split->addresses, 8 * index, 8);
}

static void read_old_list(const struct split_dwarf *split, struct cursor list,
			  address_ranges *ranges)
{
	for (uint64_t base = split->base;;) {
		uint64_t from = cursor_fixed(&list, 8), to = cursor_fixed(&list, 8);

		if (list.failed || (!from && !to))
			return;
		if (from == UINT64_MAX)
			base = to;
		else
			vector_push(ranges, (struct address_range){ base + from, base + to });
	}
}

/* A .dwo file has no relocations, so it never holds an address itself. */
static void read_list(const struct split_dwarf *split, struct cursor list, address_ranges *ranges)
{
	for (uint64_t base = split->base;;) {
		uint64_t kind = cursor_fixed(&list, 1), first = cursor_leb128(&list);
		uint64_t second = kind == DW_RLE_base_addressx ? 0 : cursor_leb128(&list);
		uint64_t start = address_at(split, first);

		if (list.failed || kind == DW_RLE_end_of_list || kind > DW_RLE_offset_pair)
			return;
		if (kind == DW_RLE_base_addressx)
			base = start;
		else if (kind == DW_RLE_offset_pair)
			vector_push(ranges, (struct address_range){ base + first, base + second });
		else
			vector_push(ranges, (struct address_range){
						    start, kind == DW_RLE_startx_endx
								   ? address_at(split, second)
								   : start + second });
	}
}

void split_dwarf_ranges(const struct split_dwarf *split, Dwarf_Die *die, address_ranges *ranges)
{
	size_t size = split->offset_size, header = size == 8 ? 20 : 12;
	Dwarf_Attribute attribute, end;
	Dwarf_Word length;

	if (dwarf_attr(die, DW_AT_low_pc, &attribute) && dwarf_attr(die, DW_AT_high_pc, &end) &&
	    dwarf_formudata(&end, &length) == 0) {
		uint64_t start = address_at(split, raw_value(split->entries, &attribute, size));

		vector_push(ranges, (struct address_range){ start, start + length });
	} else if (dwarf_attr(die, DW_AT_ranges, &attribute)) {
		uint64_t offset = raw_value(split->entries, &attribute, size);

		if (attribute.form == DW_FORM_rnglistx)
			offset = header + number_at(split->lists, header + size * offset, size);
		(split->version >= 5 ? read_list : read_old_list)(
			split, cursor_in(split->lists, offset), ranges);
	}
}
