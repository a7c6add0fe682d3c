/* BPF vouches for the sizes in a record. The texts are copied from the interpreter's memory. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/ops.h"
#include "targets.h"

/* A byte of flags, and then the name, the scope and the file, each ended by a newline. */
bool fuzz_method_name(const uint8_t *data, size_t size)
{
	static const struct runtime_ops *const runtimes[] = { &ruby_runtime, &php_runtime,
							      &perl_runtime };

	if (!size || size > UINT16_MAX)
		return false;

	auto_mem struct code_record *code = xcalloc(1, sizeof(*code) + size);
	enum code_part part = CODE_NAME;
	size_t copied = 0;

	code->flags = data[0] % 8;
	code->first_line = data[0] / 8 % 4;
	code->widths[CODE_NAME] = code->widths[CODE_SCOPE] = data[0] / 32 % 2;
	code->is_cut[data[0] / 64] = true;
	for (size_t i = 1; i < size && part < CODE_LINES; i++) {
		if (data[i] == '\n') {
			part++;
		} else {
			((uint8_t *)(code + 1))[copied++] = data[i];
			code->sizes[part]++;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		auto_mem char *name = runtimes[i]->name_of(code), *valid = text_valid_utf8(name);

		assert(!strcmp(name, valid));
	}
	return part == CODE_LINES;
}
