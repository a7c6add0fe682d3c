/* What HotSpot's walker sends, and what is read from a JVM's memory. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/jvm/fields.h"
#include "runtime/jvm/kept_code.h"
#include "targets.h"

#define EXPORTS 32

static bool has_names(struct kept_code *kept, const struct vm *vm, const struct jvm_record *record,
		      uint32_t place)
{
	struct java_line lines[MAX_SCOPES];

	kept_code_add(kept, vm, record);

	const struct kept_entry *entry = kept_code_find(kept, record->serial);
	size_t count = entry ? kept_code_lines(kept, entry, vm, place, lines) : 0;

	for (size_t i = 0; i < count; i++) {
		assert(has_text(lines[i].name) && (!lines[i].file || has_text(lines[i].file)));
		assert(lines[i].line <= UINT16_MAX);
	}
	kept_code_deinit(kept);
	return count;
}

/* A byte each for the version, the place, the type and the sizes of three parts; then the parts. */
bool fuzz_java_record(const uint8_t *data, size_t size)
{
	enum {
		HEAD = 6
	};

	if (size < HEAD || size - HEAD > JVM_LINES_BYTES)
		return false;

	auto_mem struct jvm_record *record = xcalloc(1, sizeof(*record) + size - HEAD);
	auto_mem struct block_cache *cache = block_cache_new();
	const struct vm vm = { .memory = { -1, cache }, .shared.layout.version = data[0] };
	size_t left = size - HEAD;

	record->type = data[2] % 2 ? JVM_STUB : JVM_INTERPRETED;
	record->is_whole = true;
	for (enum jvm_part part = 0; part < JVM_PARTS; left -= record->sizes[part++])
		record->sizes[part] = part == JVM_LINES	       ? left
				      : data[3 + part] == 0xff ? MIN(left, JVM_NAME_BYTES)
							       : MIN(left, data[3 + part]);
	memcpy(record->parts, data + HEAD, size - HEAD);
	return has_names(&(struct kept_code){ 0 }, &vm, record, data[1]);
}

/* The exports lie one after another at 4096, in the order in which they are asked for. */
static uint64_t next_export(void *count, const char *name __attribute__((unused)))
{
	return 4096 + 8 * ((*(size_t *)count)++ % EXPORTS);
}

/* The input is the address space. It starts with a blob, a Method, a place and a thread. */
bool fuzz_java_memory(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_mem struct block_cache *cache = block_cache_new();
	struct vm vm = { .memory = { fd, cache } };
	struct vm_tables tables = { 0 };
	uint64_t words[4] = { 0 };

	memcpy(words, data, MIN(size, sizeof(words)));
	vm_tables_read(&tables, &vm.memory, next_export, &(size_t){ 0 });

	enum vm_reading reading = vm_read(&vm, &tables);

	vm_tables_deinit(&tables);
	if (reading != VM_READ)
		return false;

	auto_vector label_vector labels = { 0 };
	const struct jvm_record record = {
		.type = JVM_COMPILED,
		.blob = words[0],
		.method = words[1],
		.const_method = memory_word(&vm.memory, words[1] + vm.shared.layout.method_const),
	};

	vm_list_threads(&vm, &labels);
	vector_push(&labels, words[3]);
	for (size_t i = 0; i < labels.size; i += 1 + labels.size / 4) {
		auto_mem char *name = vm_thread_name(&vm, labels.items[i]);

		assert(!name || has_text(name));
	}
	return has_names(&(struct kept_code){ 0 }, &vm, &record, words[2] % (JVM_NO_PLACE + 1));
}
