/* CPython: its versions, and its tables of lines. */
#include "layouts/python.h"
#include "base/alloc.h"
#include "runtime/copied_code.h"
#include "runtime/exports.h"

#define OLDEST_MINOR 11
#define NEWEST_MINOR 13
/* In _PyRuntime, from 3.13 on. */
#define FREE_THREADED_OFFSET 16

static void detect(const struct elf_file *elf, struct detection *found)
{
	uint64_t state = export_address(elf, "_PyRuntime");
	uint64_t code_type = export_address(elf, "PyCode_Type");
	uint64_t version = 0, free_threaded = 0;

	export_read(elf, "Py_Version", &version, sizeof(version));

	unsigned int major = version >> 24 & 0xff, minor = version >> 16 & 0xff;

	if (minor >= 13)
		elf_file_read_address(elf, state + FREE_THREADED_OFFSET, &free_threaded,
				      sizeof(free_threaded));
	found->binding.loop = export_address(elf, "_PyEval_EvalFrameDefault");
	if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR || free_threaded ||
	    !found->binding.loop || !state || !code_type) {
		auto_mem char *which =
			version ? xasprintf("%s%u.%u", free_threaded ? "free-threaded " : "", major,
					    minor)
				: xstrdup("3.10 or older");

		found->refusal =
			xasprintf("Python %s, so its stacks have only native frames: Python "
				  "functions are shown for 3.%d to 3.%d, with the GIL",
				  which, OLDEST_MINOR, NEWEST_MINOR);
		return;
	}
	found->binding.addresses[PYTHON_STATE] = state;
	found->binding.addresses[PYTHON_CODE_TYPE] =
		code_type + ((uint64_t)(minor - OLDEST_MINOR + 1) << 56);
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

const struct runtime_ops python_runtime = {
	.language = LANGUAGE_PYTHON,
	.file_names = "@(python|python[0-9]*|libpython[0-9]*)",
	.marker = "PyEval_EvalFrameEx",
	.detect = detect,
	.naming = &copied_code_naming,
	.line_of = line_of,
};
