/* Lists of names: JITs' and the kernel's. */
#include <string.h>

#include "kernel/kallsyms.h"
#include "runtime/perf_map/jit_file.h"
#include "runtime/perf_map/jit_parse.h"
#include "targets.h"

static bool names_anything(const struct jit_table *table)
{
	bool named = false;

	for (uint64_t address = 0xf00; address < 0x1400; address += 0x40) {
		struct jit_answer answer =
			jit_table_find(table, address, (struct time_span){ 5, 9 });

		if (answer.verdict == JIT_NAMED) {
			assert(answer.start <= address &&
			       strlen(answer.name) <= JIT_MAX_NAME_BYTES);
			named = true;
		}
	}
	return named;
}

/* The file grows, and is then cut short and written anew. */
static void follow(const uint8_t *data, size_t size, bool is_dump)
{
	const size_t sizes[] = { size / 3, size, size / 2, size };
	int fd = file_of(data, 0);
	struct jit_file file;

	jit_file_init(&file, is_dump);
	jit_file_adopt(&file, fd);
	for (size_t i = 0; i < 4 && !jit_file_given_up(&file); i++) {
		if (pwrite(fd, data, sizes[i], 0) < 0 || ftruncate(fd, sizes[i]) < 0)
			abort();
		jit_file_read(&file, i == 3, JIT_MAX_TABLE_BYTES);
		names_anything(&file.table);
	}
	jit_file_deinit(&file);
}

static bool parse(jit_parser *parser, const uint8_t *data, size_t size)
{
	struct jit_table table = { 0 };

	parser(&(struct jit_piece){ (const char *)data, size, true, true, true, { 0, 7 } }, &table);

	bool named = names_anything(&table);

	jit_table_deinit(&table);
	follow(data, size, parser == jit_parse_dump);
	return named;
}

bool fuzz_perf_map(const uint8_t *data, size_t size)
{
	return parse(jit_parse_map, data, size);
}

bool fuzz_jitdump(const uint8_t *data, size_t size)
{
	return parse(jit_parse_dump, data, size);
}

bool fuzz_kallsyms(const uint8_t *data, size_t size)
{
	auto_fclose FILE *stream = fdopen(file_of(data, size), "r");
	auto_free(kallsyms) struct kallsyms *symbols = kallsyms_read(stream, true);
	bool named = false;

	for (uint64_t offset = 0; offset < 0x400; offset += 0x10) {
		uint64_t address = 0xffffffff81000000 + offset;
		struct kernel_function found =
			kallsyms_find(symbols, offset < 0x200 ? "" : "[xfs]", address);

		assert(kallsyms_image_base(symbols, address) <= address);
		assert(!found.name || found.start <= address);
		named |= found.name && has_text(found.name);
	}
	return named;
}
