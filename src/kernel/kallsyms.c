#include "kernel/kallsyms.h"

#include <stdio_ext.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/text.h"
#include "elf/alias.h"

#define NO_NAME UINT32_MAX
#define SMALLEST_PAGE 4096
#define READ_BYTES 65536

struct kallsyms_entry {
	uint64_t address;
	uint32_t name; /* NO_NAME if it only ends the function before it */
	uint16_t module;
	uint8_t binding;
	bool is_text;
};

struct kallsyms {
	VECTOR(struct kallsyms_entry) entries;
	VECTOR(char) names;
	struct intern modules;
	uint64_t text_start, text_end;
	bool saw_address;
};

static bool ends_with(const char *text, size_t length, const char *suffix)
{
	return length >= strlen(suffix) &&
	       memcmp(text + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* The padding before a function, and the linker's marks for the bounds of a section. */
static bool is_boundary(const char *name, size_t length)
{
	return name[0] == '_' &&
	       (starts_with(name, "__pfx_") || starts_with(name, "__indirect_thunk_") ||
		ends_with(name, length, "_thunk_array") || ends_with(name, length, "_text_start") ||
		ends_with(name, length, "_text_end") || strcmp(name, "_stext") == 0 ||
		strcmp(name, "_etext") == 0 || strcmp(name, "_text") == 0 ||
		strcmp(name, "__pi__text") == 0);
}

/* Modules keep Arm's $x and the assembler's labels, which lie inside functions. */
static bool is_label(const char *name)
{
	return name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

bool kallsyms_may_prefer_another(const char *name)
{
	static const char *const second_names[] = {
		"__do_sys_", "__ia32_",	  "__pi_",    "arch_ftrace_ops_list_func",
		"__memcpy",  "__memmove", "__memset", "common_interrupt_return",
	};

	for (size_t i = 0; i < ARRAY_SIZE(second_names); i++) {
		if (starts_with(name, second_names[i]))
			return true;
	}
	return is_label(name) || is_boundary(name, strlen(name));
}

/* strtoull() would take as long as all the rest of the parsing. */
static char *skip_address(char *text, uint64_t *address)
{
	uint64_t value = 0;

	for (; (*text >= '0' && *text <= '9') | (*text >= 'a' && *text <= 'f'); text++)
		value = value << 4 | ((*text & 0xf) + 9 * (*text >> 6));
	*address = value;
	return text;
}

static enum binding binding_of(char type, const char *name)
{
	/* A system call without arguments has one body for both ABIs. */
	if (type == 't' || starts_with(name, "__ia32_"))
		return BINDING_LOCAL;
	return type == 'T' ? BINDING_GLOBAL : BINDING_WEAK;
}

/* "ffffffffc0a01000 t xfs_iget\t[xfs]\n" */
static void add_line(struct kallsyms *symbols, char *line, bool with_image)
{
	struct kallsyms_entry entry = { .name = NO_NAME };
	char *rest = skip_address(line, &entry.address);

	if (!entry.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;

	char type = rest[1], *name = rest + 3;
	size_t length = strcspn(name, "\t\n");
	char *module = name + length + (name[length] == '\t');

	*strchrnul(module, '\n') = '\0';
	name[length] = '\0';
	entry.is_text = type == 't' || type == 'T' || type == 'w' || type == 'W';
	symbols->saw_address |= entry.is_text;
	if (!length || is_label(name))
		return;
	if (module[0]) {
		if (strcmp(module, "[bpf]") == 0 || symbols->modules.count > UINT16_MAX)
			return;
		entry.module = intern_add_string(&symbols->modules, module);
	} else {
		if (length == strlen("_stext") && strcmp(name, "_stext") == 0)
			symbols->text_start = entry.address;
		if (length == strlen("_etext") && strcmp(name, "_etext") == 0)
			symbols->text_end = entry.address;
		/* What follows the text was freed after boot. */
		if (!with_image || !entry.is_text ||
		    (symbols->text_end && entry.address > symbols->text_end))
			return;
	}
	if (entry.is_text && !is_boundary(name, length)) {
		entry.name = symbols->names.size;
		entry.binding = binding_of(type, name);
		vector_resize(&symbols->names, entry.name + length + 1);
		memcpy(symbols->names.items + entry.name, name, length);
	}
	vector_push(&symbols->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return compare_numbers(a->module, b->module) ?: compare_numbers(a->address, b->address);
}

static bool is_better(const struct kallsyms *symbols, const struct kallsyms_entry *a,
		      const struct kallsyms_entry *b)
{
	if (a->name == NO_NAME || b->name == NO_NAME)
		return a->name != NO_NAME;
	return compare_aliases(symbols->names.items + a->name, a->binding,
			       symbols->names.items + b->name, b->binding) < 0;
}

static void drop_aliases(struct kallsyms *symbols)
{
	struct kallsyms_entry *entries = symbols->entries.items;
	size_t kept = 0;

	vector_for_each(entry, &symbols->entries) {
		if (!kept || compare_entries(entry, &entries[kept - 1]) != 0)
			entries[kept++] = *entry;
		else if (is_better(symbols, entry, &entries[kept - 1]))
			entries[kept - 1] = *entry;
	}
	symbols->entries.size = kept;
}

/* The image's symbols come first and in order, so there is little left to sort. */
static void sort_entries(struct kallsyms *symbols)
{
	struct kallsyms_entry *entries = symbols->entries.items;
	size_t count = symbols->entries.size, in_order = 0;

	while (in_order < count && !entries[in_order].module &&
	       (!in_order || entries[in_order - 1].address <= entries[in_order].address))
		in_order++;
	for (size_t i = in_order; i < count; i++) {
		if (!entries[i].module)
			in_order = 0;
	}
	if (in_order < count)
		qsort(entries + in_order, count - in_order, sizeof(*entries), compare_entries);
}

static struct kallsyms *read_parts(FILE *stream, unsigned int parts)
{
	struct kallsyms *symbols = xcalloc(1, sizeof(*symbols));
	auto_mem char *line = NULL;
	size_t capacity = 0;

	intern_add_string(&symbols->modules, "");
	while (stream && (parts & KALLSYMS_MODULES || !symbols->text_end) &&
	       getline(&line, &capacity, stream) > 0)
		add_line(symbols, line, parts & KALLSYMS_IMAGE);
	sort_entries(symbols);
	drop_aliases(symbols);
	return symbols;
}

struct kallsyms *kallsyms_read(FILE *stream, bool with_image)
{
	return read_parts(stream, KALLSYMS_MODULES | (with_image ? KALLSYMS_IMAGE : 0));
}

struct kallsyms *kallsyms_read_file(const char *path, unsigned int parts)
{
	auto_mem char *buffer = xmalloc(READ_BYTES);
	auto_fclose FILE *stream = fopen(path, "re");

	if (stream) {
		/* stdio would read a file of /proc 1 KiB at a time. */
		setvbuf(stream, buffer, _IOFBF, READ_BYTES);
		__fsetlocking(stream, FSETLOCKING_BYCALLER);
	}
	return read_parts(stream, parts);
}

void kallsyms_free(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	vector_deinit(&symbols->entries);
	vector_deinit(&symbols->names);
	intern_deinit(&symbols->modules);
	free(symbols);
}

bool kallsyms_hidden(const struct kallsyms *symbols)
{
	return !symbols->saw_address;
}

uint64_t kallsyms_image_base(const struct kallsyms *symbols, uint64_t address)
{
	return address >= symbols->text_start && address < symbols->text_end ? symbols->text_start
									     : 0;
}

static bool find_module(const struct kallsyms *symbols, const char *module, uint16_t *id)
{
	for (uint32_t i = 0; i < symbols->modules.count; i++) {
		*id = i;
		if (strcmp(intern_string(&symbols->modules, i), module) == 0)
			return true;
	}
	return false;
}

struct kernel_function kallsyms_find(const struct kallsyms *symbols, const char *module,
				     uint64_t address)
{
	const struct kernel_function none = { 0 };
	const struct kallsyms_entry *entries = symbols->entries.items;
	struct kallsyms_entry key = { .address = address };

	if (!find_module(symbols, module, &key.module) ||
	    (!module[0] && !kallsyms_image_base(symbols, address)))
		return none;

	size_t after = partition_point(i, 0, symbols->entries.size,
				       compare_entries(&entries[i], &key) <= 0);

	if (!after || entries[after - 1].module != key.module || !entries[after - 1].is_text)
		return none;

	const struct kallsyms_entry *entry = &entries[after - 1];
	bool is_last = after == symbols->entries.size || entries[after].module != key.module ||
		       !entries[after].is_text;

	/* Nothing tells where a module's text ends, and the next page may be someone else's. */
	if (module[0] && is_last && address / SMALLEST_PAGE != entry->address / SMALLEST_PAGE)
		return none;
	if (entry->name == NO_NAME)
		return (struct kernel_function){ .in_text = true };
	return (struct kernel_function){ symbols->names.items + entry->name, entry->address, true };
}
