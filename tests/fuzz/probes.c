/* Filters, tracepoints' formats, and what probes read of a file. */
#include <string.h>

#include "base/alloc.h"
#include "source/exits.h"
#include "source/filter.h"
#include "source/usdt_notes.h"
#include "targets.h"

#define FUNCTIONS_READ 8

/* The filter is the first line, and a tracepoint's format follows. */
bool fuzz_hit_filter(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	auto_mem struct hit_rules *rules = xcalloc(1, sizeof(*rules));
	auto_fields struct fields fields = { 0 };
	auto_fclose FILE *format = must_have(fdopen(file_of(data, size), "r"));
	struct error err;

	text[strcspn(text, "\n")] = '\0';
	fields_add_format(&fields, format, size % 2);
	fields_add_arguments(&fields, MAX_PROBE_ARGUMENTS, true);
	fields_add_common(&fields);
	weight_compile(text, &fields, rules, &err);
	if (filter_compile(text, &fields, rules, &err) < 0)
		return false;
	/* BPF counts on every jump leading forwards. */
	for (size_t i = 0; i < 2 * rules->test_count; i++) {
		uint8_t next = rules->tests[i / 2].next[i % 2];

		assert(next >= FILTER_ACCEPTS || (next > i / 2 && next < rules->test_count));
	}
	return true;
}

bool fuzz_probed_file(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_free(function_file) struct function_file *file = NULL;
	struct argument_list list;
	struct error err;

	if (function_file_open(fd, "/nonexistent/file", &file, &err) < 0)
		return false;

	auto_usdt_notes struct usdt_notes notes = usdt_notes_read(file->object->elf);
	auto_variables struct variables variables = variables_of(file->object);

	vector_for_each(note, &notes.list) {
		has_text(note->provider);
		has_text(note->name);
		usdt_parse_arguments(note, &variables, &list);
	}
	for (size_t i = 0; i < file->first_stub && i < FUNCTIONS_READ; i++) {
		auto_function_exits struct function_exits exits = { 0 };
		const struct function function = { "", file->list.symbols.items[i].start, i % 2 };

		function_find_exits(file, &function, &exits);
	}
	return notes.list.size;
}
