/* Recognising PHP, choosing its layout, and naming its functions. */
#include "layouts/php.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "runtime/copied_code.h"
#include "runtime/exports.h"
#include "runtime/refusal.h"

#define VERSION_PREFIX "X-Powered-By: PHP/"
#define MAX_SEARCHED_BYTES (64 << 20)
#define SEARCH_STEP (64 << 10)
/* Where execute_ex only calls the handlers it has a few dozen instructions. */
#define MIN_HYBRID_LOOP_BYTES 8192
#define MAX_LOOP_BYTES (1 << 20)

static const struct php_layout layouts[] = {
#include "runtime/php/versions.h"
};

/* Only that header of HTTP tells it in every version. 0 if it is missing. */
static unsigned int version_of(const struct elf_file *elf)
{
	const Elf64_Shdr *data = elf_file_section_named(elf, ".rodata");
	const size_t overlap = sizeof(VERSION_PREFIX "10.10");
	auto_mem char *piece = xcalloc(1, SEARCH_STEP + overlap + 1);

	for (uint64_t at = 0; data && at < data->sh_size && at < MAX_SEARCHED_BYTES &&
			      elf_file_read(elf, data->sh_offset + at, piece,
					    MIN(SEARCH_STEP + overlap, data->sh_size - at));
	     at += SEARCH_STEP) {
		char *text = memmem(piece, SEARCH_STEP + strlen(VERSION_PREFIX), VERSION_PREFIX,
				    strlen(VERSION_PREFIX));

		if (!text)
			continue;

		unsigned long major = strtoul(text + strlen(VERSION_PREFIX), &text, 10) % 100;

		return *text == '.' ? 100 * major + strtoul(text + 1, NULL, 10) % 100 : 0;
	}
	return 0;
}

static bool find_layout(unsigned int version, struct php_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		*layout = layouts[i];
		if (layout->version == version)
			return true;
		/* No package has the headers of 8.3, which only closed two gaps in a function. */
		if (layout->version == 802 && version == 803) {
			layout->function_op_count -= 4;
			layout->function_ops -= 8;
			layout->function_file -= 8;
			layout->function_line -= 8;
			return true;
		}
	}
	return false;
}

/* An address where the loop's frame is as handlers find it: jmp *(%r15), or else its middle. */
static uint64_t find_dispatch(const struct elf_file *elf, Elf64_Sym loop)
{
	static const uint8_t jump[] = { 0x41, 0xff, 0x27 };
	auto_mem uint8_t *code = loop.st_size > MAX_LOOP_BYTES ? NULL : xmalloc(loop.st_size + 1);
	const uint8_t *found = NULL;

	if (code && elf->machine == EM_X86_64 &&
	    elf_file_read_address(elf, loop.st_value, code, loop.st_size))
		found = memmem(code, loop.st_size, jump, sizeof(jump));
	return loop.st_value + (found ? (uint64_t)(found - code) : loop.st_size / 2);
}

static void detect(const struct elf_file *elf, struct detection *found)
{
	uint64_t globals = export_address(elf, "executor_globals");
	Elf64_Sym loop = export_symbol(elf, "execute_ex");
	unsigned int version = version_of(elf);
	struct php_layout layout;

	if (!find_layout(version, &layout) || !globals) {
		found->refusal = runtime_refusal("PHP", version, globals ? "" : "a thread-safe ",
						 "7.4 to 8.5 without thread safety");
		return;
	}
	layout.is_hybrid = loop.st_size >= MIN_HYBRID_LOOP_BYTES;
	memcpy(&found->layout, &layout, sizeof(layout));
	found->binding.loop = loop.st_value;
	found->loop_size = loop.st_size;
	found->binding.addresses[PHP_GLOBALS] = globals;
	found->binding.addresses[PHP_DISPATCH] = find_dispatch(elf, loop);
}

static char *name_of(const struct code_record *code)
{
	static const char anonymous[] = "@anonymous";

	if (!code->sizes[CODE_NAME])
		return xstrdup(code->flags == PHP_EVAL ? "{eval}" : "{main}");

	auto_mem char *name = copied_code_text(code, CODE_NAME);
	auto_mem char *class = copied_code_text(code, CODE_SCOPE);
	auto_mem char *file = copied_code_text(code, CODE_FILE);
	char *hidden = strstr(class, anonymous);

	/* From 8.4 on a closure's name says where it is. */
	if (strstr(name, "{closure:"))
		return take(name);
	if (strstr(name, "{closure}"))
		return xasprintf("{closure:%s:%u}", basename(file), code->first_line);
	/* A NUL follows, and a path and a counter. */
	if (hidden)
		hidden[strlen(anonymous)] = '\0';
	return *class ? xasprintf("%s::%s", class, name) : take(name);
}

const struct runtime_ops php_runtime = {
	.language = LANGUAGE_PHP,
	.file_names = "@(php|php[0-9]*|php-@(fpm|cgi)*|libphp*)",
	.marker = "execute_ex",
	.detect = detect,
	.naming = &copied_code_naming,
	.name_of = name_of,
};
