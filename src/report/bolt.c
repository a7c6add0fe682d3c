/* BOLT's profile without branch records: counts by symbol and offset. It takes the binary. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/text.h"
#include "report/binary_samples.h"
#include "report/formats.h"
#include "symbol/search.h"

struct bolt_symbol {
	uint64_t address, size;
	uint32_t index, name;
	uint32_t ordinal; /* among the local ones of its name, from 1; 0 if it is not local */
};

struct bolt_symbols {
	char *names;
	VECTOR(struct bolt_symbol) list;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct bolt_symbol *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?: compare_numbers(a->index, b->index);
}

static void number_locals(struct bolt_symbols *symbols)
{
	auto_intern struct intern names = { 0 };
	auto_vector VECTOR(uint32_t) counts = { 0 };

	vector_for_each(symbol, &symbols->list) {
		if (!symbol->ordinal)
			continue;

		uint32_t id = intern_add_string(&names, symbols->names + symbol->name);

		vector_resize(&counts, names.count);
		symbol->ordinal = ++counts.items[id];
	}
}

static void read_symbols(const struct elf_file *elf, struct bolt_symbols *symbols)
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, SHT_SYMTAB);
	const Elf64_Shdr *strings = table ? elf_file_section_at(elf, table->sh_link) : NULL;
	auto_mem char *entries = elf_file_load_section(elf, table, MAX_SECTION_BYTES);
	size_t size = elf_file_symbol_size(elf);

	symbols->names = elf_file_load_section(elf, strings, MAX_SECTION_BYTES);
	if (!table || !strings || !entries || !symbols->names)
		return;
	for (uint32_t i = 0; i < table->sh_size / size; i++) {
		Elf64_Sym symbol = elf_file_decode_symbol(elf, entries + i * size);

		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
		    symbol.st_shndx != SHN_UNDEF && symbol.st_name < strings->sh_size)
			vector_push(&symbols->list,
				    (struct bolt_symbol){
					    symbol.st_value, symbol.st_size, i, symbol.st_name,
					    ELF64_ST_BIND(symbol.st_info) == STB_LOCAL });
	}
	vector_sort(&symbols->list, compare_symbols);
	number_locals(symbols);
}

static void print_count(const struct bolt_symbols *symbols, uint64_t address, uint64_t count,
			FILE *out)
{
	size_t after = partition_point(i, 0, symbols->list.size,
				       symbols->list.items[i].address <= address);
	const struct bolt_symbol *symbol = after ? &symbols->list.items[after - 1] : NULL;

	if (!symbol || address - symbol->address >= symbol->size)
		return;

	auto_mem char *name = text_printable(symbols->names + symbol->name);

	fputs("1 ", out);
	for (const char *at = name; *at; at++)
		fprintf(out, "%s%c", *at == ' ' || *at == '\\' ? "\\" : "", *at);
	if (symbol->ordinal)
		fprintf(out, "/%u", symbol->ordinal);
	fprintf(out, " %" PRIx64 " %" PRIu64 "\n", address - symbol->address, count);
}

static int write_counts(const struct profile *profile, const struct binary_samples *samples,
			const struct elf_file *elf, FILE *out, struct error *err)
{
	auto_mem char *event = text_printable(samples->event->info.desc.base);
	struct bolt_symbols symbols = { 0 };
	uint64_t address;

	read_symbols(elf, &symbols);

	bool has_symbols = symbols.list.size;

	/* By the event's name BOLT tells counts of instructions from those of time. */
	if (has_symbols)
		fprintf(out, "no_lbr %.*s\n", (int)strcspn(event, " "), event);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (samples->counts[i] &&
		    elf_file_code_address(elf, profile->frames[i].address, &address))
			print_count(&symbols, address, samples->counts[i], out);
	}
	free(symbols.names);
	vector_deinit(&symbols.list);
	return has_symbols
		       ? 0
		       : error_set(
				 err, ENODATA,
				 "%.300s is stripped: give --debug-dir the directory of the unstripped "
				 "build that BOLT is to rewrite",
				 samples->mapping->path);
}

int report_bolt(const struct profile *profile, const struct report_options *options, FILE *out,
		struct error *err)
{
	auto_free(symbol_search) struct symbol_search *search = NULL;
	struct binary_samples samples;

	if (symbol_search_new(&options->search, &search, err) < 0 ||
	    binary_samples_choose(profile, options, &samples, err) < 0)
		return -1;

	auto_free(object_file) struct object_file *object =
		symbol_search_binary(search, samples.mapping);
	int result =
		object ? write_counts(profile, &samples, object->elf, out, err)
		       : error_set(
				 err, ENOENT,
				 "a profile for BOLT takes the binary, and %.300s has gone or changed: "
				 "give --debug-dir a directory that has the build that ran",
				 samples.mapping->path);

	free(samples.counts);
	return result;
}
