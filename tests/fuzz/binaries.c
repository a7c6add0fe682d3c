/* What a profiled user puts in a program. */
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/text.h"
#include "elf/debug_file.h"
#include "elf/elf_symbols.h"
#include "elf/go_binary.h"
#include "elf/go_table.h"
#include "runtime/copied_code.h"
#include "runtime/python/lines.h"
#include "symbol/demangle.h"
#include "symbol/dwarf_frames.h"
#include "symbol/dwarf_lines.h"
#include "symbol/source_lines.h"
#include "targets.h"
#include "unwind/cfi.h"
#include "unwind/copied_stack.h"

#define MAX_PLACES 256
#define MAX_WALKS 32

static struct binary *binary_of(const uint8_t *data, size_t size)
{
	return binary_open(file_of(data, size), &(struct binary_origin){ "input", -1 });
}

/* The file stands in for its own debug file. */
static void borrow_symbols(int fd)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);
	auto_symbol_list struct symbol_list list = { 0 };

	if (!elf)
		return;

	struct debug_file debug = debug_file_adopt(elf, dup(fd));

	elf_symbols_add_borrowed(&list, elf, elf);
	debug_file_close(&debug);
}

static void detect_runtime(int fd)
{
	static struct runtime_tables tables;
	auto_free(runtimes) struct runtimes *runtimes = runtimes_new(&tables);
	struct runtime_binding found;

	runtimes_detect(runtimes, fd, "input", FILE_FIRST, &found);
}

bool fuzz_elf(const uint8_t *data, size_t size)
{
	auto_free(binary) struct binary *binary = binary_of(data, size);
	struct symbol symbol;
	bool named = false;

	has_text(binary_build_id(binary));
	for (uint64_t offset = 0; offset < size; offset += 7) {
		if (binary_find_symbol(binary, offset, &symbol)) {
			assert(symbol.start <= offset);
			named |= has_text(symbol.name);
		}
	}
	borrow_symbols(binary_fd(binary));
	detect_runtime(binary_fd(binary));
	return named;
}

static const struct unwind_rule *rule_in_chunk(void *chunk, uint64_t frame)
{
	return chunk_rule(chunk, frame_offset(frame));
}

/* The file's bytes also serve as the stack. */
static void walk_from(struct chunk *chunk, uint64_t offset, const uint8_t *data, size_t size)
{
	const uint64_t stack = 0x10000;
	const struct code_mapping mapping = { 0, FRAME_OFFSET_LIMIT, file_frame(FILE_FIRST, 0) };
	const struct copied_stack copy = {
		.state = { .pc = offset, .sp = stack, .fp = stack + 64, .interrupted = true },
		.start = stack,
		.bytes = data,
		.size = size,
		.mappings = &mapping,
		.mapping_count = 1
	};
	auto_vector frame_vector frames = { 0 };

	walk_copied_stack(&copy, 16, rule_in_chunk, chunk, &frames);
	assert(frames.size <= 16);
}

bool fuzz_cfi(const uint8_t *data, size_t size)
{
	auto_free(object_file) struct object_file *object =
		object_file_open(file_of(data, size), &(struct binary_origin){ "input", -1 });
	auto_free(cfi) struct cfi *cfi = cfi_new(object);
	auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, 0);
	const struct chunk_row *rows = chunk->rows.items;
	uint64_t start;

	assert(chunk->rules.size <= MAX_CHUNK_RULES && rows[0].start == 0);
	assert(cfi_next_chunk(cfi, 0) < size || cfi_next_chunk(cfi, 0) == CFI_NO_CHUNK);
	for (size_t i = 1; i < chunk->rows.size; i++) {
		assert(rows[i].start > rows[i - 1].start && rows[i].rule != rows[i - 1].rule);
		assert(rows[i].rule < chunk->rules.size);
		assert(!cfi_function_start(cfi, rows[i].start, &start) || start <= rows[i].start);
		if (i <= MAX_WALKS)
			walk_from(chunk, rows[i].start, data, size);
	}
	return chunk->rules.size > 2;
}

/* Runs in this process what a worker would, so that the fuzzer sees its coverage. */
bool fuzz_dwarf(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);
	const Elf64_Shdr *text = elf ? elf_file_section_named(elf, ".text") : NULL;
	struct line_query query = { 0 };
	struct rlimit usual;

	if (!text || text->sh_addr > INT64_MAX)
		return false;

	/* A second ELF file is the first's package or supplement. */
	const uint8_t *extra = memmem(data + 1, size - 1, ELFMAG, SELFMAG);
	auto_close int extra_fd = extra ? file_of(extra, data + size - extra) : -1;

	for (uint32_t i = 0; i < MIN(text->sh_size / 2, MAX_PLACES); i++)
		vector_push(&query.places, (struct queried_place){ .address = text->sh_addr + 2 * i,
								   .offset = i });
	go_binary_answer(&query, elf);
	/* As there, libdw must not open the paths that it finds. */
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	dwarf_frames_answer(&query, &(struct dwarf_files){ fd, 0, extra_fd }, text->sh_addr);
	setrlimit(RLIMIT_NOFILE, &usual);

	bool answered = query.rows.size;

	vector_deinit(&query.places);
	vector_deinit(&query.rows);
	intern_deinit(&query.strings);
	return answered;
}

struct scan {
	struct line_table *table;
	bool named;
};

static void visit_span(void *context, const struct line_span *span)
{
	struct scan *scan = context;

	assert(span->from < span->to);
	scan->named |= has_text(line_table_path(scan->table, span->file));
}

bool fuzz_line_table(const uint8_t *data, size_t size)
{
	const struct line_sections sections = { { data, size }, { data, size }, { data, size } };
	auto_free(line_table) struct line_table *table = line_table_new(&sections, 0, "/src");
	struct scan scan = { .table = table };

	if (table)
		line_table_scan(table, 1, visit_span, &scan);
	return scan.named;
}

/* A worker that its input has taken over may reply anything. */
bool fuzz_line_reply(const uint8_t *data, size_t size)
{
	const offset_list offsets = { (uint64_t[]){ 0, 1, 2 }, 3, 3 };
	struct source_lines lines = { 0 };
	struct source_line line;
	bool named = false;

	source_lines_add(&lines, &offsets, &(byte_vector){ (char *)data, size, size });
	vector_for_each(offset, &offsets) {
		for (size_t depth = 0; source_lines_get(&lines, *offset, depth, &line); depth++)
			named |= has_text(line.file) && has_text(line.inlined ?: "");
	}
	source_lines_deinit(&lines);
	return named;
}

bool fuzz_go_table(const uint8_t *data, size_t size)
{
	const struct go_bytes bytes = { data, size };
	struct go_line lines[GO_MAX_INLINING];
	struct go_function function;
	struct go_table table;
	bool inlined = false;

	if (!go_table_parse(bytes, &table))
		return false;
	for (uint32_t i = 0; i < MIN(table.function_count, MAX_PLACES); i++) {
		if (!go_table_function(&table, i, &function) || !has_text(function.name))
			continue;
		for (size_t n = go_table_lines(&table, bytes, function.end - 1, lines); n--;)
			inlined |= has_text(lines[n].function) && has_text(lines[n].file) && n;
	}
	return inlined;
}

/* BPF vouches for the sizes in a record. The rest is copied from the interpreter's memory. */
bool fuzz_python_code(const uint8_t *data, size_t size)
{
	if (!size || size > UINT16_MAX)
		return false;

	auto_mem struct code_record *code = xcalloc(1, sizeof(*code) + size);
	bool has_line = false;

	memcpy(code + 1, data, size);
	code->flags = 11 - size % 3;
	/* Lines near both ends of the range. */
	code->first_line = data[0] < 128 ? data[0] : data[0] - 256;
	code->sizes[CODE_LINES] = size;
	for (uint32_t instruction = 0; instruction < 1 << 20; instruction = 2 * instruction + 1)
		has_line |= python_line_of(code, instruction) > 0;
	code->sizes[0] = size;
	code->widths[0] = data[0] % 8;
	code->is_cut[0] = size % 2;

	auto_mem char *name = copied_code_text(code, 0), *valid = text_valid_utf8(name);

	assert(!strcmp(name, valid));
	return has_line;
}

bool fuzz_demangle(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size), *name = demangle(text);

	return name && has_text(name);
}
