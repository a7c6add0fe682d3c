#include "kernel/kallsyms.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/text.h"
#include "elf/alias.h"

#define NO_NAME UINT32_MAX
#define SMALLEST_PAGE 4096

struct entry {
	uint64_t address;
	uint32_t name; /* NO_NAME if it only ends the function before it */
	uint16_t module;
	uint8_t binding;
	bool is_text;
};

struct kallsyms {
	VECTOR(struct entry) entries;
	VECTOR(char) names;
	struct intern modules;
	uint64_t text_start, text_end;
	bool saw_address;
};

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* The padding before a function, and the linker's marks for the bounds of a section. */
static bool is_boundary(const char *name)
{
	return name[0] == '_' &&
	       (starts_with(name, "__pfx_") || starts_with(name, "__indirect_thunk_") ||
		ends_with(name, "_thunk_array") || ends_with(name, "_text_start") ||
		ends_with(name, "_text_end") || strcmp(name, "_stext") == 0 ||
		strcmp(name, "_etext") == 0 || strcmp(name, "_text") == 0 ||
		strcmp(name, "__pi__text") == 0);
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
	char *rest;
	struct entry entry = { .address = strtoull(line, &rest, 16), .name = NO_NAME };

	if (!entry.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;

	char type = rest[1], *name = rest + 3;
	size_t length = strcspn(name, "\t\n");
	char *module = name + length + (name[length] == '\t');

	module[strcspn(module, "\n")] = '\0';
	name[length] = '\0';
	entry.is_text = strchr("tTwW", type);
	symbols->saw_address |= entry.is_text;
	/* Modules keep Arm's $x and the assembler's labels, which lie inside functions. */
	if (!length || name[0] == '$' || starts_with(name, ".L") || strcmp(module, "[bpf]") == 0)
		return;
	if (module[0]) {
		if (symbols->modules.count > UINT16_MAX)
			return;
		entry.module = intern_add_string(&symbols->modules, module);
	} else {
		if (strcmp(name, "_stext") == 0)
			symbols->text_start = entry.address;
		if (strcmp(name, "_etext") == 0)
			symbols->text_end = entry.address;
		if (!with_image || !entry.is_text)
			return;
	}
	if (entry.is_text && !is_boundary(name)) {
		entry.name = symbols->names.size;
		entry.binding = binding_of(type, name);
		vector_resize(&symbols->names, entry.name + length + 1);
		memcpy(symbols->names.items + entry.name, name, length);
	}
	vector_push(&symbols->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return compare_numbers(a->module, b->module) ?: compare_numbers(a->address, b->address);
}

static bool is_better(const struct kallsyms *symbols, const struct entry *a, const struct entry *b)
{
	if (a->name == NO_NAME || b->name == NO_NAME)
		return a->name != NO_NAME;
	return compare_aliases(symbols->names.items + a->name, a->binding,
			       symbols->names.items + b->name, b->binding) < 0;
}

static void drop_aliases(struct kallsyms *symbols)
{
	struct entry *entries = symbols->entries.items;
	size_t kept = 0;

	vector_for_each(entry, &symbols->entries) {
		if (!kept || compare_entries(entry, &entries[kept - 1]) != 0)
			entries[kept++] = *entry;
		else if (is_better(symbols, entry, &entries[kept - 1]))
			entries[kept - 1] = *entry;
	}
	symbols->entries.size = kept;
}

struct kallsyms *kallsyms_read(FILE *stream, bool with_image)
{
	struct kallsyms *symbols = xcalloc(1, sizeof(*symbols));
	auto_mem char *line = NULL;
	size_t capacity = 0;

	intern_add_string(&symbols->modules, "");
	while (stream && getline(&line, &capacity, stream) > 0)
		add_line(symbols, line, with_image);
	vector_sort(&symbols->entries, compare_entries);
	drop_aliases(symbols);
	return symbols;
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
	const struct entry *entries = symbols->entries.items;
	struct entry key = { .address = address };

	if (!find_module(symbols, module, &key.module) ||
	    (!module[0] && !kallsyms_image_base(symbols, address)))
		return none;

	size_t after = partition_point(i, 0, symbols->entries.size,
				       compare_entries(&entries[i], &key) <= 0);

	if (!after || entries[after - 1].module != key.module || !entries[after - 1].is_text)
		return none;

	const struct entry *entry = &entries[after - 1];
	bool is_last = after == symbols->entries.size || entries[after].module != key.module ||
		       !entries[after].is_text;

	/* Nothing tells where a module's text ends, and the next page may be someone else's. */
	if (module[0] && is_last && address / SMALLEST_PAGE != entry->address / SMALLEST_PAGE)
		return none;
	if (entry->name == NO_NAME)
		return (struct kernel_function){ .in_text = true };
	return (struct kernel_function){ symbols->names.items + entry->name, entry->address, true };
}
