#include "runtime/interpreter.h"

#include <string.h>
#include <unistr.h>

#include "base/alloc.h"

static const struct interpreter_support *const supported[] = { &python_support };

struct runtime_binding interpreter_detect(int fd, const char *path)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);
	struct runtime_binding found = { 0 };

	for (size_t i = 0; elf && elf->is_64_bit && !found.kind && i < ARRAY_SIZE(supported); i++)
		supported[i]->detect(elf, path, &found);
	return found;
}

static const char *part_of(const struct code_record *code, enum code_part part)
{
	const char *bytes = code->parts;

	for (enum code_part earlier = 0; earlier < part; earlier++)
		bytes += code->sizes[earlier];
	return bytes;
}

char *interpreter_code_text(const struct code_record *code, enum code_part part)
{
	const char *bytes = part_of(code, part), *ending = code->is_cut[part] ? "..." : "";
	size_t width = code->widths[part], length = 0;
	size_t count = width && width <= sizeof(ucs4_t) ? code->sizes[part] / width : 0;
	uint8_t *text = xmalloc(4 * count + strlen(ending) + 1);

	for (size_t i = 0; i < count; i++) {
		ucs4_t character = 0;

		memcpy(&character, bytes + i * width, width);

		int size = character ? u8_uctomb(text + length, character, 4) : -1;

		length += size > 0 ? size : u8_uctomb(text + length, 0xfffd, 4);
	}
	memcpy(text + length, ending, strlen(ending) + 1);
	return (char *)text;
}

uint32_t interpreter_code_line(const struct code_record *code, uint32_t instruction)
{
	for (size_t i = 0; i < ARRAY_SIZE(supported); i++) {
		if (code->kind >= supported[i]->first_kind && code->kind <= supported[i]->last_kind)
			return supported[i]->line_of((const uint8_t *)part_of(code, CODE_LINES),
						     code->sizes[CODE_LINES], code->first_line,
						     instruction);
	}
	return 0;
}
