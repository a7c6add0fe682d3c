/* Recognising Perl, choosing its layout, and naming its subs. */
#include "layouts/perl.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/copied_code.h"
#include "runtime/exports.h"
#include "runtime/refusal.h"

#define MAX_STATEMENT_TYPE 320

static const struct perl_layout layouts[] = {
#include "runtime/perl/versions.h"
};

/* A stable release that has no row has a layout if those before and after it have the same. */
static bool find_layout(unsigned int version, bool is_threaded, struct perl_layout *layout)
{
	struct perl_layout before = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].is_threaded != is_threaded)
			continue;
		*layout = layouts[i];
		before.version = layout->version;
		/* No package has the headers of 5.34, which has 5.36's layout but 5.32's hashes. */
		if (layout->version == 536 && version == 534) {
			layout->hash_extra = 0;
			return true;
		}
		if (layout->version >= version)
			return layout->version == version ||
			       (version % 2 == 0 && !memcmp(&before, layout, sizeof(before)));
		before = *layout;
	}
	return false;
}

/* Most releases number their ops anew. Of the class of statements, nextstate comes first. */
static uint32_t statement_type(const struct elf_file *elf, const struct perl_layout *layout)
{
	uint32_t arguments[MAX_STATEMENT_TYPE] = { 0 }, type = 0;

	export_read(elf, "PL_opargs", arguments, sizeof(arguments));
	while (type < MAX_STATEMENT_TYPE &&
	       (arguments[type] & layout->class_mask) != layout->statement_class)
		type++;
	return type;
}

static void detect(const struct elf_file *elf, struct detection *found)
{
	uint64_t statement = export_address(elf, "PL_curcop");
	Elf64_Sym loop = export_symbol(elf, "Perl_runops_standard");
	uint8_t major = 0, minor = 0;
	struct perl_layout layout;

	export_read(elf, "PL_revision", &major, sizeof(major));
	export_read(elf, "PL_version", &minor, sizeof(minor));

	unsigned int version = 100 * major + minor % 100;

	if (!find_layout(version, !statement, &layout)) {
		found->refusal = runtime_refusal("Perl", version, "", "5.32 to 5.44");
		return;
	}
	/* Several interpreters, but no threads: its statements are not as either layout says. */
	if (!statement && !export_address(elf, "PL_thr_key")) {
		found->refusal =
			runtime_refusal("Perl", version, "an unusual build of ",
					"builds with both threads and multiplicity, or neither");
		return;
	}
	layout.statement_type = statement_type(elf, &layout);
	memcpy(&found->layout, &layout, sizeof(layout));
	found->binding.loop = loop.st_value;
	found->loop_size = loop.st_size;
	found->binding.addresses[PERL_STATEMENT] = statement;
	found->binding.addresses[PERL_STACK_INFO] = export_address(elf, "PL_curstackinfo");
}

static char *name_of(const struct code_record *code)
{
	if (code->flags != PERL_SUB)
		return xstrdup(code->flags == PERL_MAIN	     ? "(main)"
			       : code->flags == PERL_REQUIRE ? "(require)"
							     : "(eval)");

	auto_mem char *name = copied_code_text(code, CODE_NAME);
	auto_mem char *package = copied_code_text(code, CODE_SCOPE);
	auto_mem char *file = copied_code_text(code, CODE_FILE);
	const char *separator = *package ? "::" : "";

	/* As the debugger tells them apart. */
	if (code->first_line && !strcmp(name, "__ANON__"))
		return xasprintf("%s%s%s[%s:%u]", package, separator, name, basename(file),
				 code->first_line);
	return xasprintf("%s%s%s", package, separator, *name ? name : "__ANON__");
}

const struct runtime_ops perl_runtime = {
	.language = LANGUAGE_PERL,
	.file_names = "@(perl|perl5*|libperl.so*)",
	.marker = "Perl_runops_standard",
	.detect = detect,
	.naming = &copied_code_naming,
	.name_of = name_of,
};
