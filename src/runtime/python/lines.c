#include "runtime/python/lines.h"

#include "runtime/copied_code.h"

/* To 3.9: pairs of bytes, which say where the next line starts and how far on it is. */
static uint32_t line_in_starts(const uint8_t *table, size_t size, uint32_t line, uint64_t offset)
{
	uint64_t start = 0;

	for (size_t i = 0; i + 1 < size && (start += table[i]) <= offset; i += 2)
		line += (int8_t)table[i + 1];
	return line;
}

/* 3.10: pairs of bytes, which give a range's length and how far on its line is. */
static uint32_t line_in_ranges(const uint8_t *table, size_t size, uint32_t line, uint64_t offset)
{
	uint64_t end = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		int8_t step = (int8_t)table[i + 1];

		line += step == INT8_MIN ? 0 : step;
		end += table[i];
		if (offset < end)
			return step == INT8_MIN ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, with the sign in the lowest. */
static uint32_t signed_number(const uint8_t *bytes, const uint8_t *end)
{
	uint32_t value = 0;

	for (int shift = 0; bytes < end && shift < 32; shift += 6) {
		value |= (uint32_t)(*bytes & 63) << shift;
		if (!(*bytes++ & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds a form, and a number of instructions. */
static uint32_t line_in_locations(const uint8_t *table, size_t size, uint32_t line,
				  uint32_t instruction)
{
	enum {
		FORM_SAME_LINE = 10,
		FORM_NO_COLUMNS = 13,
		FORM_NO_LINE = 15
	};
	const uint8_t *end = table + size;
	uint64_t covered = 0;

	for (const uint8_t *entry = table; entry < end; entry++) {
		int form = *entry >> 3 & 15;

		if (!(*entry & 0x80))
			continue;
		if (form >= FORM_NO_COLUMNS && form != FORM_NO_LINE)
			line += signed_number(entry + 1, end);
		else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
			line += form - FORM_SAME_LINE;
		covered += (*entry & 7) + 1;
		if (instruction < covered)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_of(const struct code_record *code, uint32_t instruction)
{
	const uint8_t *table = copied_code_part(code, CODE_LINES);
	size_t size = code->sizes[CODE_LINES];
	uint32_t line = code->first_line;

	if (code->flags >= 11)
		line = line_in_locations(table, size, line, instruction);
	else if (code->flags == 10)
		line = line_in_ranges(table, size, line, 2ULL * instruction);
	else if (!code->is_cut[CODE_LINES])
		line = line_in_starts(table, size, line, 2ULL * instruction);
	else
		line = 0;
	return line > INT32_MAX ? 0 : line;
}
