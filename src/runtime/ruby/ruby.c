/* Recognising Ruby, choosing its layout, and naming its methods. */
#include "layouts/ruby.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/copied_code.h"
#include "runtime/exports.h"
#include "runtime/refusal.h"
#include "runtime/ruby/hidden.h"

static const struct ruby_layout layouts[] = {
#include "runtime/ruby/versions.h"
};

static bool find_layout(unsigned int version, struct ruby_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		*layout = layouts[i];
		if (layout->version == version)
			return true;
	}
	return false;
}

static void detect(const struct elf_file *elf, struct detection *found)
{
	uint32_t numbers[2] = { 0 };
	struct ruby_layout layout;

	export_read(elf, "ruby_api_version", numbers, sizeof(numbers));

	unsigned int version =
		numbers[0] < 100 && numbers[1] < 100 ? 100 * numbers[0] + numbers[1] : 0;

	if (!find_layout(version, &layout)) {
		found->refusal = runtime_refusal("Ruby", version, "", "3.1 to 4.0");
		return;
	}

	struct address_range loop = ruby_find_loop(elf);
	uint64_t symbols = ruby_find_symbols(elf);

	if (!symbols)
		layout.symbols_ids = 0;
	memcpy(&found->layout, &layout, sizeof(layout));
	/* Without the loop any code of the file will do, and Ruby's frames come before the others.
	 */
	found->binding.loop = loop.start ?: export_address(elf, "rb_id2str");
	found->loop_size = loop.size;
	found->binding.addresses[RUBY_SYMBOLS] = symbols;
	found->binding.addresses[RUBY_OBJECT_CLASS] = export_address(elf, "rb_cObject");
	found->binding.addresses[RUBY_VM] = export_address(elf, "ruby_current_vm_ptr");
}

/* As in the backtraces of Ruby 3.4: "block (2 levels) in Class#method". */
static char *name_of(const struct code_record *code)
{
	if (code->flags == RUBY_MAIN || code->flags == RUBY_REQUIRED)
		return xstrdup(code->flags == RUBY_MAIN ? "<main>" : "<top (required)>");

	auto_mem char *label = copied_code_text(code, CODE_NAME);
	auto_mem char *class = copied_code_text(code, CODE_SCOPE);
	const char *space = strrchr(label, ' '), *method = space ? space + 1 : label;

	/* The name of a class within an anonymous one has an address in it. */
	if (!*class || *class == '#')
		return take(label);
	return xasprintf("%.*s%s%c%s", (int)(method - label), label, class,
			 code->flags == RUBY_SINGLETON_METHOD ? '.' : '#', method);
}

const struct runtime_ops ruby_runtime = {
	.language = LANGUAGE_RUBY,
	.file_names = "@(ruby|ruby[0-9]*|libruby*)",
	.marker = "ruby_api_version",
	.detect = detect,
	.naming = &copied_code_naming,
	.name_of = name_of,
};
