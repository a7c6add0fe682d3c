#include "source/functions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "arch.h"
#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"
#include "elf/elf_symbols.h"
#include "elf/go_binary.h"
#include "elf/plt.h"

#define SUGGESTIONS 3
/* Demangling this many takes about a second. */
#define MOST_DEMANGLED 200000

static void add_borrowed(struct function_file *file, int fd)
{
	auto_free(elf_file) struct elf_file *debug = fd < 0 ? NULL : elf_file_new(fd);

	if (debug)
		elf_symbols_add_borrowed(&file->list, file->object->elf, debug);
}

int function_file_open(int fd, const char *path, struct function_file **ret, struct error *err)
{
	auto_free(function_file) struct function_file *file = xcalloc(1, sizeof(*file));
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return error_from_errno(err, "cannot open %s", path);
	file->object = object_file_open(copy, &(struct binary_origin){ path, -1 });

	const struct elf_file *elf = file->object->elf;

	if (!elf || elf->machine != (ARCH_X86_64 ? EM_X86_64 : EM_AARCH64))
		return error_set(err, ENOEXEC,
				 "%s cannot be probed: name a 64-bit program or library for this "
				 "machine",
				 path);
	file->is_go = go_binary_is_go(elf);
	elf_symbols_add_own(&file->list, elf);
	if (!elf_file_section_of_type(elf, SHT_SYMTAB)) {
		auto_close int embedded = debug_file_unpack_embedded(elf);

		if (debug_file_is_verified(&file->object->debug, true))
			add_borrowed(file, file->object->debug.file.fd);
		add_borrowed(file, embedded);
		go_binary_add_symbols(&file->list, elf);
	}
	file->first_stub = file->list.symbols.size;
	plt_add_stubs(&file->list, elf);
	*ret = take(file);
	return 0;
}

void function_file_free(struct function_file *file)
{
	if (!file)
		return;
	demangler_deinit(&file->demangler);
	symbol_list_deinit(&file->list);
	object_file_free(file->object);
	free(file);
}

bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

/* Where a compiler's suffix for a copy of a function starts, or NULL. */
static const char *clone_suffix(const char *name)
{
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".lto_priv.", ".llvm." };
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);

		if (found && (!first || found < first))
			first = found;
	}
	return first;
}

/* A cold part is jumped to, and a split one is called by its own function. */
static bool is_entry(const struct function_file *file, const struct listed_symbol *symbol)
{
	const char *name = function_symbol_name(file, symbol), *cold = strstr(name, ".cold");

	return symbol->kind != SYMBOL_LABEL && !symbol->indirect && !strstr(name, ".part.") &&
	       !(cold && (!cold[5] || cold[5] == '.'));
}

/* A Go method's name has stars and brackets of its own. */
static bool matches(const char *pattern, const char *name)
{
	const char *suffix = strchr(name, '.') ? clone_suffix(name) : NULL;
	auto_mem char *stem = suffix ? xstrndup(name, suffix - name) : NULL;

	return !strcmp(pattern, name) || !strcmp(pattern, stem ?: name) ||
	       (is_glob(pattern) && !fnmatch(pattern, stem ?: name, 0));
}

/* A word of the pattern that its mangled names must hold too. Operators have codes instead. */
static char *last_word(const char *pattern)
{
	size_t end = strcspn(pattern, "<[");

	while (end && !isalnum((unsigned char)pattern[end - 1]))
		end--;

	size_t start = end;

	while (start && (isalnum((unsigned char)pattern[start - 1]) || pattern[start - 1] == '_'))
		start--;
	return strstr(pattern, "operator") ? xstrdup("") : xstrndup(pattern + start, end - start);
}

static void demangle_those_with(struct function_file *file, const char *word)
{
	auto_vector VECTOR(const char *) batch = { 0 };

	for (size_t i = 0; i < file->first_stub && batch.size < MOST_DEMANGLED; i++) {
		const char *name = function_symbol_name(file, &file->list.symbols.items[i]);

		if (is_mangled(name) && strstr(name, word))
			vector_push(&batch, name);
	}
	demangler_prepare(&file->demangler, batch.items, batch.size);
}

static void add_matches(struct function_file *file, const char *pattern, const char *word,
			function_list *found)
{
	auto_intern struct intern starts = INTERN_FIXED(uint32_t);
	size_t demangled = 0;

	if (word)
		demangle_those_with(file, word);
	for (size_t i = 0; i < file->first_stub; i++) {
		const struct listed_symbol *symbol = &file->list.symbols.items[i];
		const char *raw = function_symbol_name(file, symbol), *name = raw;
		uint32_t known = starts.count;

		if (word && is_mangled(raw) && strstr(raw, word) && demangled++ < MOST_DEMANGLED)
			name = demangler_name(&file->demangler, raw);
		if ((matches(pattern, raw) || (name != raw && matches(pattern, name))) &&
		    is_entry(file, symbol) &&
		    (file->keeps_aliases ||
		     intern_add(&starts, &symbol->start, sizeof(symbol->start)) == known))
			vector_push(found, (struct function){ name, symbol->start,
							      file->is_go && strchr(raw, '.') &&
								      !clone_suffix(raw) });
	}
}

void functions_match(struct function_file *file, const char *pattern, function_list *found)
{
	auto_mem char *word = last_word(pattern);
	size_t before = found->size;

	if (!is_glob(pattern))
		add_matches(file, pattern, NULL, found);
	if (found->size == before && !starts_with(pattern, "_Z"))
		add_matches(file, pattern, word, found);
}

char *suggest_few(const char *word, const char **names, size_t count)
{
	char *text = xstrdup("");

	for (int i = 0; i < SUGGESTIONS; i++) {
		const char *near = suggest_nearest(word, names, count);

		for (size_t j = 0; !near && j < count; j++)
			near = strcasestr(names[j], word) ? names[j] : NULL;
		if (!near)
			break;

		auto_mem char *before = text;

		text = xasprintf("%s%s'%.100s'", before, i ? " or " : "did you mean ", near);
		for (size_t j = count; j--;) {
			if (!strcmp(names[j], near))
				names[j] = names[--count];
		}
	}

	auto_mem char *list = text;

	return xasprintf("%s%s", list, *list ? "? " : "");
}

static bool is_indirect(const struct function_file *file, const char *name)
{
	vector_for_each(symbol, &file->list.symbols) {
		if (symbol->indirect && !strcmp(function_symbol_name(file, symbol), name))
			return true;
	}
	return false;
}

int functions_find(struct function_file *file, const char *pattern, function_list *found,
		   struct error *err)
{
	const char *path = file->object->path;
	auto_vector function_list all = { 0 };
	auto_vector VECTOR(const char *) names = { 0 };
	size_t before = found->size;

	if (is_indirect(file, pattern))
		return error_usage(
			err,
			"'%s' in %s only chooses code for the processor: name that code, "
			"as in '__%s_*', which takes the file's debug symbols",
			pattern, path, pattern);
	functions_match(file, pattern, found);
	if (found->size > before)
		return 0;
	file->keeps_aliases = true;
	functions_match(file, "*", &all);
	vector_for_each(function, &all)
		vector_push(&names, function->name);

	auto_mem char *advice = suggest_few(pattern, names.items, names.size);

	return error_usage(err,
			   "%s has no function '%s': %s'bpfprof list uprobe:%s' shows those that "
			   "were neither inlined nor stripped",
			   path, pattern, advice, path);
}
