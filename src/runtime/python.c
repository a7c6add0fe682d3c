/* CPython: knowing it by what it exports, and reading its tables of lines. */
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "runtime/interpreter.h"

/* A program with more exported names than this is not searched for an interpreter. */
#define MAX_EXPORT_BYTES (32 << 20)
#define OLDEST_MINOR 11
#define NEWEST_MINOR 13
/* In _PyRuntime, from 3.13 on. */
#define FREE_THREADED_OFFSET 16

enum export {
	EXPORT_OLD_LOOP,
	EXPORT_LOOP,
	EXPORT_STATE,
	EXPORT_CODE_TYPE,
	EXPORT_VERSION,
	EXPORT_COUNT,
};

static const char *const export_names[] = { "PyEval_EvalFrameEx", "_PyEval_EvalFrameDefault",
					    "_PyRuntime", "PyCode_Type", "Py_Version" };

static void find_exports(const struct elf_file *elf, uint64_t addresses[EXPORT_COUNT])
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, SHT_DYNSYM);
	const Elf64_Shdr *strings = table ? elf_file_section_at(elf, table->sh_link) : NULL;
	auto_mem char *names = elf_file_load_section(elf, strings, MAX_EXPORT_BYTES);

	if (!strings || !names || !memmem(names, strings->sh_size, "PyEval_EvalFrameEx", 18))
		return;

	auto_mem Elf64_Sym *symbols = elf_file_load_section(elf, table, MAX_EXPORT_BYTES);

	for (size_t i = 0; symbols && i < table->sh_size / sizeof(*symbols); i++) {
		if (symbols[i].st_shndx == SHN_UNDEF || symbols[i].st_name >= strings->sh_size)
			continue;
		for (enum export wanted = 0; wanted < EXPORT_COUNT; wanted++) {
			if (!strcmp(names + symbols[i].st_name, export_names[wanted]))
				addresses[wanted] = symbols[i].st_value;
		}
	}
}

static void detect(const struct elf_file *elf, const char *path, struct runtime_binding *found)
{
	uint64_t exports[EXPORT_COUNT] = { 0 }, version = 0, free_threaded = 0;

	find_exports(elf, exports);
	if (!exports[EXPORT_OLD_LOOP])
		return;
	if (exports[EXPORT_VERSION])
		elf_file_read_address(elf, exports[EXPORT_VERSION], &version, sizeof(version));

	unsigned int major = version >> 24 & 0xff, minor = version >> 16 & 0xff;
	struct file_extent loop = elf_file_locate(elf, exports[EXPORT_LOOP], PF_X);

	if (minor >= 13)
		elf_file_read_address(elf, exports[EXPORT_STATE] + FREE_THREADED_OFFSET,
				      &free_threaded, sizeof(free_threaded));
	if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR || free_threaded ||
	    !loop.size || !exports[EXPORT_STATE] || !exports[EXPORT_CODE_TYPE]) {
		auto_mem char *which =
			version ? xasprintf("%s%u.%u", free_threaded ? "free-threaded " : "", major,
					    minor)
				: xstrdup("3.10 or older");

		note("%s is Python %s, so its stacks have only native frames: Python functions "
		     "are shown for 3.%d to 3.%d, with the GIL",
		     path, which, OLDEST_MINOR, NEWEST_MINOR);
		return;
	}

	uint64_t origin = exports[EXPORT_LOOP] - loop.offset;

	*found = (struct runtime_binding){ .kind = INTERPRETER_PYTHON_3_11 + minor - OLDEST_MINOR,
					   .loop = loop.offset,
					   .state = exports[EXPORT_STATE] - origin,
					   .code_type = exports[EXPORT_CODE_TYPE] - origin };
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
static uint32_t line_of(const uint8_t *table, size_t size, uint32_t line, uint32_t instruction)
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
			return form == FORM_NO_LINE || line > INT32_MAX ? 0 : line;
	}
	return 0;
}

const struct interpreter_support python_support = {
	.detect = detect,
	.first_kind = INTERPRETER_PYTHON_3_11,
	.last_kind = INTERPRETER_PYTHON_3_13,
	.line_of = line_of,
};
