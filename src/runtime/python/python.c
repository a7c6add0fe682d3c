/* Recognising CPython, and choosing its layout. */
#include "layouts/python.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/copied_code.h"
#include "runtime/exports.h"
#include "runtime/python/lines.h"

#define OLDEST_MINOR 8
#define NEWEST_MINOR 14
#define STATE_SECTION ".PyRuntime"

static const struct version {
	uint64_t runtime_bytes;
	struct python_layout layout;
	struct python_layout listed; /* where the interpreter's own table has each offset, or 0 */
} versions[] = {
#include "runtime/python/versions.h"
};

/* From 3.13 on _PyRuntime starts with this, and then the table. */
struct table_head {
	char cookie[8];
	uint64_t version, is_free_threaded;
};

struct build {
	uint64_t state; /* the address of _PyRuntime */
	unsigned int major, minor;
	bool is_free_threaded;
};

/* Before 3.11 no constant says, but each version exports new functions. */
static unsigned int minor_by_exports(const struct elf_file *elf)
{
	static const char *const since[] = { "Py_BytesMain", "PyCMethod_New", "Py_NewRef" };
	unsigned int count = 0;

	while (count < ARRAY_SIZE(since) && export_address(elf, since[count]))
		count++;
	return count ? OLDEST_MINOR + count - 1 : 0;
}

/* Versions' states differ in size by half or more, and builds of one by a few fields. */
static unsigned int minor_by_size(uint64_t bytes)
{
	for (const struct version *known = versions; known < versions + ARRAY_SIZE(versions);
	     known++) {
		uint64_t slack = 64 + known->runtime_bytes / 64;

		if (known->layout.minor >= 10 && known->layout.minor <= 12 &&
		    bytes + slack - known->runtime_bytes <= 2 * slack)
			return known->layout.minor;
	}
	return 0;
}

static struct build identify(const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section_named(elf, STATE_SECTION);
	struct build build = { .state = section ? section->sh_addr
						: export_address(elf, "_PyRuntime"),
			       .major = 3 };
	struct table_head head;
	uint64_t version = 0;

	if (elf_file_read_address(elf, build.state, &head, sizeof(head)) &&
	    !memcmp(head.cookie, "xdebugpy", sizeof(head.cookie))) {
		version = head.version;
		build.is_free_threaded = head.is_free_threaded;
	} else {
		export_read(elf, "Py_Version", &version, sizeof(version));
	}
	if (version) {
		build.major = version >> 24 & 0xff;
		build.minor = version >> 16 & 0xff;
	} else {
		build.minor =
			minor_by_size(section ? section->sh_size : 0) ?: minor_by_exports(elf);
	}
	return build;
}

static const struct version *version_of(const struct build *build)
{
	for (const struct version *known = versions; known < versions + ARRAY_SIZE(versions);
	     known++) {
		if (build->major == 3 && known->layout.minor == build->minor &&
		    known->layout.is_free_threaded == build->is_free_threaded)
			return known;
	}
	return NULL;
}

/* The interpreter's own table wins, since patch releases and build options move fields. */
static bool apply_table(const struct elf_file *elf, uint64_t state, const struct version *known,
			struct python_layout *layout)
{
	uint16_t offsets[sizeof(*layout) / sizeof(uint16_t)], places[ARRAY_SIZE(offsets)];

	memcpy(offsets, &known->layout, sizeof(offsets));
	memcpy(places, &known->listed, sizeof(places));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		uint64_t offset = offsets[i];

		if (places[i] &&
		    (!elf_file_read_address(elf, state + places[i], &offset, sizeof(offset)) ||
		     offset > UINT16_MAX))
			return false;
		offsets[i] = offset;
	}
	memcpy(layout, offsets, sizeof(offsets));
	return true;
}

/* Code objects have fields that no table lists, and options such as Py_TRACE_REFS move them all. */
static bool has_usual_objects(const struct elf_file *elf, const struct version *known,
			      const struct python_layout *layout)
{
	uint64_t type = export_address(elf, "PyCode_Type"), bytes = layout->code_bytes;

	if (type)
		elf_file_read_address(elf, type + layout->type_size, &bytes, sizeof(bytes));
	return bytes == known->layout.code_bytes;
}

/* With address anchors any code of the file will do. */
static Elf64_Sym find_loop(const struct elf_file *elf)
{
	Elf64_Sym loop = export_symbol(elf, "_PyEval_EvalFrameDefault");
	const Elf64_Shdr *text = elf_file_section_named(elf, ".text");

	if (!loop.st_value && text)
		loop.st_value = text->sh_addr;
	return loop;
}

static char *refusal(const struct build *build, const char *build_kind)
{
	auto_mem char *which = build->minor ? xasprintf("Python %u.%u", build->major, build->minor)
					    : xstrdup("an old or unknown Python");

	return xasprintf("%s%s, so its stacks have only native frames: Python functions are shown "
			 "for the usual builds of 3.%d to 3.%d",
			 build_kind, which, OLDEST_MINOR, NEWEST_MINOR);
}

static void detect(const struct elf_file *elf, struct detection *found)
{
	struct build build = identify(elf);
	const struct version *known = build.state ? version_of(&build) : NULL;
	struct python_layout layout;

	if (!known) {
		found->refusal = refusal(&build, "");
		return;
	}
	if (!apply_table(elf, build.state, known, &layout) ||
	    !has_usual_objects(elf, known, &layout)) {
		found->refusal = refusal(&build, "an unusual build of ");
		return;
	}

	Elf64_Sym loop = find_loop(elf);

	memcpy(&found->layout, &layout, sizeof(layout));
	found->binding.loop = loop.st_value;
	found->loop_size = loop.st_size;
	found->binding.addresses[PYTHON_RUNTIME_STATE] = build.state;
}

static char *name_of(const struct code_record *code)
{
	return code->flags == PYTHON_GIL_WAIT ? xstrdup("[waiting for the GIL]")
					      : copied_code_text(code, CODE_NAME);
}

const struct runtime_ops python_runtime = {
	.language = LANGUAGE_PYTHON,
	.file_names = "@(python|python[0-9]*|libpython[0-9]*)",
	.marker = "PyEval_EvalFrameEx",
	.section = STATE_SECTION,
	.detect = detect,
	.naming = &copied_code_naming,
	.name_of = name_of,
	.line_of = python_line_of,
};
