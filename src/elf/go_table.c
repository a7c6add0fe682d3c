#include "elf/go_table.h"

#include <sys/param.h>

#include "base/search.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_STRING_BYTES 16384
#define NOTHING UINT32_MAX

/* The 32-bit words of runtime._func. Go 1.20 put a start line before the last. */
enum {
	FUNC_NAME = 1,
	FUNC_FRAME_SIZES = 4,
	FUNC_FILES,
	FUNC_LINES,
	FUNC_TABLE_COUNT,
	FUNC_UNIT,
	FUNC_FLAGS,
	FUNC_START_LINE = FUNC_FLAGS,
};

#define CALL_START_LINE 3     /* a word of runtime.inlinedCall, since Go 1.20 */
#define FLAG_SETS_SP (2 << 8) /* FuncFlagSPWrite, in the second byte */
#define TABLE_INLINE_INDEX 2  /* PCDATA_InlTreeIndex */
#define DATA_INLINE_TREE 3    /* FUNCDATA_InlTree */

/* The words of runtime.inlinedCall. */
struct call_layout {
	uint32_t size, name, call_site;
};

static const struct call_layout call_1_18 = { 5, 3, 4 }, call_1_20 = { 4, 1, 2 };

static struct go_bytes bytes_from(struct go_bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? (struct go_bytes){ bytes.data + offset, bytes.size - offset }
				   : (struct go_bytes){ 0 };
}

static uint32_t word_at(struct go_bytes bytes, uint64_t index)
{
	uint32_t word = NOTHING;

	if (index < bytes.size / sizeof(word))
		memcpy(&word, bytes.data + index * sizeof(word), sizeof(word));
	return word;
}

/* NULL unless a whole string starts there. */
static const char *string_at(struct go_bytes strings, uint32_t offset)
{
	struct go_bytes rest = bytes_from(strings, offset);

	if (!rest.size || !rest.data[0] || (offset && rest.data[-1]) ||
	    !memchr(rest.data, '\0', MIN(rest.size, MAX_STRING_BYTES)))
		return NULL;
	return (const char *)rest.data;
}

bool go_table_parse(struct go_bytes bytes, struct go_table *table)
{
	uint32_t magic = word_at(bytes, 0);

	if (bytes.size < GO_HEADER_BYTES || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    bytes.data[4] || bytes.data[5] || !bytes.data[6] ||
	    (bytes.data[7] != 4 && bytes.data[7] != 8))
		return false;
	*table = (struct go_table){ .instruction_size = bytes.data[6],
				    .pointer_size = bytes.data[7],
				    .since_1_20 = magic == MAGIC_1_20 };

	struct cursor header = { bytes.data + 8, bytes.data + GO_HEADER_BYTES, false };
	struct go_bytes *parts[] = { &table->names, &table->units, &table->files, &table->values,
				     &table->functions };
	uint64_t count = cursor_fixed(&header, table->pointer_size);

	cursor_skip(&header, table->pointer_size); /* the number of files */
	table->text_start = cursor_fixed(&header, table->pointer_size);
	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++) {
		*parts[i] = bytes_from(bytes, cursor_fixed(&header, table->pointer_size));
		if (!parts[i]->size || (i && parts[i]->size > parts[i - 1]->size))
			return false;
		if (i)
			parts[i - 1]->size -= parts[i]->size;
	}
	table->function_count = count;
	return count && count < MIN(table->functions.size / 8, UINT32_MAX);
}

static uint32_t start_of(const struct go_table *table, uint64_t index)
{
	return word_at(table->functions, 2 * index);
}

static struct go_bytes record_of(const struct go_table *table, uint64_t index)
{
	return bytes_from(table->functions, word_at(table->functions, 2 * index + 1));
}

uint32_t go_table_text_size(const struct go_table *table)
{
	return start_of(table, table->function_count);
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct go_bytes record = record_of(table, index);

	*function = (struct go_function){
		.name = string_at(table->names, word_at(record, FUNC_NAME)),
		.start = start_of(table, index),
		.end = start_of(table, index + 1ULL),
		.frame_sizes = word_at(record, FUNC_FRAME_SIZES),
		.sets_sp = word_at(record, FUNC_FLAGS + table->since_1_20) & FLAG_SETS_SP,
	};
	return index < table->function_count && function->name && function->start < function->end &&
	       word_at(record, 0) == function->start;
}

static uint32_t last_function_up_to(const struct go_table *table, uint32_t position)
{
	return partition_point(i, 1, table->function_count, start_of(table, i) <= position) - 1;
}

struct go_values go_values_from(struct go_bytes bytes, uint8_t instruction_size)
{
	return (struct go_values){ .cursor = { bytes.data, bytes.data + bytes.size, false },
				   .instruction_size = instruction_size,
				   .value = NOTHING };
}

/* A table is pairs of a change in the value and the number of instructions that have it. */
bool go_values_next(struct go_values *values)
{
	uint32_t change = cursor_leb128(&values->cursor), length = cursor_leb128(&values->cursor);

	if (values->cursor.failed || (!change && values->end))
		return false;
	values->value += -(change & 1) ^ (change >> 1);
	values->start = values->end;
	values->end += (uint64_t)length * values->instruction_size;
	return true;
}

static uint32_t value_at(const struct go_table *table, uint32_t offset, uint32_t within)
{
	struct go_bytes pairs = bytes_from(table->values, offset);

	if (!offset || !pairs.size)
		return NOTHING;
	for (struct go_values values = go_values_from(pairs, table->instruction_size);
	     go_values_next(&values);) {
		if (within < values.end)
			return values.value;
	}
	return NOTHING;
}

static struct go_line line_at(const struct go_table *table, struct go_bytes record, uint32_t within)
{
	uint64_t file = value_at(table, word_at(record, FUNC_FILES), within);
	uint32_t line = value_at(table, word_at(record, FUNC_LINES), within);
	uint32_t path = word_at(table->units, word_at(record, FUNC_UNIT) + file);

	return (struct go_line){ .file = string_at(table->files, path) ?: "",
				 .line = line == NOTHING ? 0 : line };
}

size_t go_table_lines(const struct go_table *table, struct go_bytes function_data,
		      uint32_t position, struct go_line lines[GO_MAX_INLINING])
{
	uint32_t index = last_function_up_to(table, position);
	struct go_function function;

	if (!go_table_function(table, index, &function) || position < function.start ||
	    position >= function.end)
		return 0;

	/* After the record come the offsets of its tables of values, then those of its data. */
	struct go_bytes record = record_of(table, index), tree = { 0 };
	uint64_t tables = FUNC_FLAGS + table->since_1_20 + 1;
	uint32_t table_count = word_at(record, FUNC_TABLE_COUNT);
	uint32_t calls =
		table_count > TABLE_INLINE_INDEX ? word_at(record, tables + TABLE_INLINE_INDEX) : 0;
	const struct call_layout *layout = table->since_1_20 ? &call_1_20 : &call_1_18;
	uint32_t within = position - function.start;

	if (word_at(record, tables - 1) >> 24 > DATA_INLINE_TREE)
		tree = bytes_from(function_data,
				  word_at(record, tables + table_count + DATA_INLINE_TREE));
	for (size_t depth = 0; depth < GO_MAX_INLINING; depth++) {
		uint64_t call = value_at(table, calls, within);

		lines[depth] = line_at(table, record, within);
		if (table->since_1_20)
			lines[depth].start_line =
				call == NOTHING
					? word_at(record, FUNC_START_LINE)
					: word_at(tree, call * layout->size + CALL_START_LINE);
		if (call == NOTHING) {
			lines[depth].function = function.name;
			return depth + 1;
		}
		lines[depth].function =
			string_at(table->names, word_at(tree, call * layout->size + layout->name));
		within = word_at(tree, call * layout->size + layout->call_site);
		if (!lines[depth].function || within >= function.end - function.start)
			break;
	}
	return 0;
}
