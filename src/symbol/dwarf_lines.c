#include "symbol/dwarf_lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/vector.h"

struct line_entry {
	const char *name;
	uint64_t directory;
	char *path; /* made when it is first asked for */
};

typedef VECTOR(struct line_entry) entry_list;

struct line_table {
	const struct line_sections *sections;
	size_t offset_size;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	entry_list directories, files;
	struct cursor program;
};

static struct cursor cursor_at(struct dwarf_section section, uint64_t offset)
{
	if (offset >= section.size)
		return (struct cursor){ (const uint8_t *)"", (const uint8_t *)"", true };
	return (struct cursor){ section.bytes + offset, section.bytes + section.size, false };
}

static const char *read_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->next;

	return cursor_skip(cursor, strnlen(text, cursor->end - cursor->next) + 1) ? text : "";
}

static const char *read_name(const struct line_table *table, struct cursor *header, uint64_t form)
{
	if (form == DW_FORM_string)
		return read_string(header);
	header->failed |= form != DW_FORM_strp && form != DW_FORM_line_strp;

	struct cursor text = cursor_at(form == DW_FORM_strp ? table->sections->strings
							    : table->sections->line_strings,
				       cursor_fixed(header, table->offset_size));

	return read_string(&text);
}

static uint64_t read_number(const struct line_table *table, struct cursor *header, uint64_t form)
{
	switch (form) {
	case DW_FORM_udata:
		return cursor_leb128(header);
	case DW_FORM_data1:
		return cursor_fixed(header, 1);
	case DW_FORM_data2:
		return cursor_fixed(header, 2);
	case DW_FORM_data4:
		return cursor_fixed(header, 4);
	case DW_FORM_data8:
		return cursor_fixed(header, 8);
	case DW_FORM_data16:
		cursor_skip(header, 16);
		return 0;
	case DW_FORM_block:
		cursor_skip(header, cursor_leb128(header));
		return 0;
	default:
		read_name(table, header, form);
		return 0;
	}
}

static void read_entries(const struct line_table *table, struct cursor *header, entry_list *list)
{
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	size_t field_count = cursor_fixed(header, 1);

	for (size_t i = 0; i < field_count; i++) {
		fields[i].content = cursor_leb128(header);
		fields[i].form = cursor_leb128(header);
	}
	for (uint64_t left = cursor_leb128(header); left && field_count && !header->failed;
	     left--) {
		struct line_entry entry = { .name = "" };

		for (size_t i = 0; i < field_count; i++) {
			if (fields[i].content == DW_LNCT_path)
				entry.name = read_name(table, header, fields[i].form);
			else if (fields[i].content == DW_LNCT_directory_index)
				entry.directory = read_number(table, header, fields[i].form);
			else
				read_number(table, header, fields[i].form);
		}
		vector_push(list, entry);
	}
}

/* Before DWARF 5, both lists start at 1. */
static void read_old_entries(struct line_table *table, struct cursor *header, const char *directory)
{
	vector_push(&table->directories, (struct line_entry){ .name = directory ?: "" });
	for (const char *name; *(name = read_string(header));)
		vector_push(&table->directories, (struct line_entry){ .name = name });
	vector_push(&table->files, (struct line_entry){ .name = "" });
	for (const char *name; *(name = read_string(header));) {
		vector_push(
			&table->files,
			(struct line_entry){ .name = name, .directory = cursor_leb128(header) });
		cursor_leb128(header); /* time */
		cursor_leb128(header); /* size */
	}
}

struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *directory)
{
	auto_free(line_table) struct line_table *table = xcalloc(1, sizeof(*table));
	struct cursor section = cursor_at(sections->lines, offset);
	uint64_t size = cursor_fixed(&section, 4);

	table->sections = sections;
	table->offset_size = size == UINT32_MAX ? 8 : 4;
	table->program =
		cursor_split(&section, size == UINT32_MAX ? cursor_fixed(&section, 8) : size);

	unsigned int version = cursor_fixed(&table->program, 2);

	cursor_skip(&table->program, version >= 5 ? 2 : 0); /* sizes of addresses and segments */

	struct cursor header =
		cursor_split(&table->program, cursor_fixed(&table->program, table->offset_size));

	table->instruction_size = cursor_fixed(&header, 1);
	cursor_skip(&header, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
	table->line_base = (int8_t)cursor_fixed(&header, 1);
	table->line_range = cursor_fixed(&header, 1);
	table->opcode_base = cursor_fixed(&header, 1);
	table->operand_counts = header.next - 1;
	cursor_skip(&header, (uint64_t)table->opcode_base - 1);
	if (version >= 5) {
		read_entries(table, &header, &table->directories);
		read_entries(table, &header, &table->files);
	} else {
		read_old_entries(table, &header, directory);
	}
	if (header.failed || version < 2 || version > 5 || !table->line_range)
		return NULL;
	return take(table);
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	vector_for_each(file, &table->files)
		free(file->path);
	vector_deinit(&table->files);
	vector_deinit(&table->directories);
	free(table);
}

struct row {
	uint64_t address, file;
	uint32_t line, discriminator;
	bool ends_sequence;
};

#define FIRST_ROW ((struct row){ .file = 1, .line = 1 })

static bool run_extended(struct cursor *program, struct row *row)
{
	struct cursor operands = cursor_split(program, cursor_leb128(program));
	uint8_t opcode = cursor_fixed(&operands, 1);

	if (opcode == DW_LNE_set_address)
		row->address = cursor_fixed(&operands, operands.end - operands.next == 4 ? 4 : 8);
	if (opcode == DW_LNE_set_discriminator)
		row->discriminator = cursor_leb128(&operands);
	row->ends_sequence = opcode == DW_LNE_end_sequence;
	return row->ends_sequence;
}

/* Returns whether the instruction completes a row. */
static bool run_instruction(const struct line_table *table, struct cursor *program, struct row *row)
{
	unsigned int opcode = cursor_fixed(program, 1);
	uint64_t step = table->instruction_size;

	if (opcode >= table->opcode_base) {
		opcode -= table->opcode_base;
		row->address += opcode / table->line_range * step;
		row->line += table->line_base + opcode % table->line_range;
		return true;
	}
	switch (opcode) {
	case 0:
		return run_extended(program, row);
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		row->address += cursor_leb128(program) * step;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_signed_leb128(program);
		break;
	case DW_LNS_set_file:
		row->file = cursor_leb128(program);
		break;
	case DW_LNS_const_add_pc:
		row->address += (UINT8_MAX - table->opcode_base) / table->line_range * step;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_fixed(program, 2);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode]; i++)
			cursor_leb128(program);
	}
	return false;
}

void line_table_scan(const struct line_table *table, uint64_t code_start,
		     void (*visit)(void *context, const struct line_span *span), void *context)
{
	struct cursor program = table->program;
	struct row row = FIRST_ROW, last = { .ends_sequence = true };
	bool discarded = false;

	while (program.next < program.end) {
		if (!run_instruction(table, &program, &row) || program.failed)
			continue;
		if (last.ends_sequence)
			discarded = row.address < code_start;
		else if (row.address < last.address) /* from a tombstone of -1 */
			discarded = true;
		else if (!discarded && row.address > last.address)
			visit(context, &(struct line_span){ last.address, row.address, last.file,
							    last.line, last.discriminator });
		last = row;
		row.discriminator = 0;
		if (row.ends_sequence)
			row = FIRST_ROW;
	}
}

static char *joined(const char *directory, const char *name)
{
	while (strncmp(name, "./", 2) == 0)
		name += 2;
	if (name[0] == '/' || !directory[0])
		return xstrndup(name, PATH_MAX);
	return xasprintf("%.*s/%.*s", PATH_MAX, directory, PATH_MAX, name);
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
	struct line_entry *entry = file < table->files.size ? &table->files.items[file] : NULL;
	const struct line_entry *directories = table->directories.items;

	if (!entry || !entry->name[0] || entry->directory >= table->directories.size)
		return "";
	if (!entry->path) {
		auto_mem char *path = joined(
			entry->directory ? directories[entry->directory].name : "", entry->name);

		entry->path = joined(directories[0].name, path);
	}
	return entry->path;
}
