#include "runtime/jvm/scopes.h"

#include <sys/param.h>

#include "runtime/jvm/fields.h"

/* Three numbers. */
#define SCOPE_BYTES 15

static void read_name(const struct vm *vm, uint64_t holder, enum jvm_part part,
		      struct method_parts *found)
{
	found->parts[part].size = vm_symbol(vm, holder, found->names[part]);
}

void vm_read_method(const struct vm *vm, uint64_t method, struct method_parts *found)
{
	const struct jvm_layout *layout = &vm->shared.layout;
	const struct memory *memory = &vm->memory;
	uint64_t constant = memory_word(memory, method + layout->method_const);
	uint64_t pool = memory_word(memory, constant + layout->const_pool);
	uint64_t klass = memory_word(memory, pool + layout->pool_holder);
	uint64_t entries = pool + layout->pool_bytes;
	uint64_t source = memory_number(
		memory,
		layout->pool_source ? pool + layout->pool_source : klass + layout->klass_source, 2);
	uint64_t count = memory_number(memory, constant + layout->const_code_size, 2);
	uint64_t rest = 8 * memory_number(memory, constant + layout->const_words, 4) -
			layout->const_bytes - count;
	size_t size = MIN(MIN(rest, 2 * count + 16), JVM_LINES_BYTES);

	found->const_method = constant;
	for (enum jvm_part part = 0; part < JVM_PARTS; part++)
		found->parts[part] =
			(struct bytes){ part == JVM_LINES ? found->lines : found->names[part], 0 };
	read_name(vm, klass + layout->klass_name, JVM_CLASS, found);
	read_name(vm, entries + 8 * memory_number(memory, constant + layout->const_name, 2),
		  JVM_NAME, found);
	if (source)
		read_name(vm, entries + 8 * source, JVM_FILE, found);
	if (memory_number(memory, constant + layout->const_flags, 1) & 1 &&
	    memory_read(memory, constant + layout->const_bytes + count, found->lines, size))
		found->parts[JVM_LINES].size = size;
}

static uint64_t field(const struct vm *vm, uint64_t blob, struct vm_entry entry)
{
	return entry.bytes ? memory_number(&vm->memory, blob + entry.value, entry.bytes) : 0;
}

static uint64_t metadata_of(const struct vm *vm, uint64_t blob)
{
	if (vm->mutable_data.bytes)
		return field(vm, blob, vm->mutable_data) + field(vm, blob, vm->relocation_size);
	return blob + field(vm, blob, vm->metadata) +
	       (vm->immutable_data.bytes ? field(vm, blob, vm->data_offset) : 0);
}

/*
 * A PcDesc describes the code before it, so this is the scope of the first after the place. A call
 * has its own, unless it is one that cannot stop the thread: then nothing tells its scope.
 */
static uint32_t scope_at(const struct vm *vm, uint64_t pcs, uint32_t count, uint32_t place)
{
	uint32_t low = 0, high = count;
	bool is_call = place < JVM_NO_CALL;

	place %= JVM_NO_CALL;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		uint64_t entry = pcs + (uint64_t)middle * vm->pc_bytes;

		if ((int32_t)memory_number(&vm->memory, entry + vm->pc_offset, 4) > (int32_t)place)
			high = middle;
		else
			low = middle + 1;
	}
	pcs += (uint64_t)low * vm->pc_bytes;
	if (low == count ||
	    (is_call && memory_number(&vm->memory, pcs + vm->pc_offset, 4) != place + 1))
		return 0;
	return memory_number(&vm->memory, pcs + vm->pc_scope, 4);
}

size_t vm_read_scopes(const struct vm *vm, const struct compiled *code, uint32_t place,
		      struct scope scopes[MAX_SCOPES])
{
	unsigned int version = vm->shared.layout.version;
	uint64_t blob = code->blob, metadata = metadata_of(vm, blob);
	uint64_t base = vm->immutable_data.bytes ? field(vm, blob, vm->immutable_data) : blob;
	uint64_t first = field(vm, blob, vm->pcs), last = field(vm, blob, vm->pcs_end);
	uint64_t data = field(vm, blob, vm->scopes) + (vm->scopes.bytes == 8 ? 0 : base);
	uint32_t next =
		last > first ? scope_at(vm, base + first, (last - first) / vm->pc_bytes, place) : 0;
	size_t count = 0;

	for (; next && count < MAX_SCOPES; count++) {
		uint8_t bytes[SCOPE_BYTES];
		struct cursor cursor = { bytes, bytes + sizeof(bytes), false };

		memory_read(&vm->memory, data + next, bytes, sizeof(bytes));
		next = jvm_number(&cursor, version);

		uint64_t number = jvm_number(&cursor, version);
		uint32_t index = jvm_number(&cursor, version);

		if (!number)
			return 0;
		/* Both count from 1, and a method's entry comes before its first bytecode. */
		scopes[count] =
			(struct scope){ memory_word(&vm->memory, metadata + 8 * (number - 1)),
					index ? index - 1 : 0 };
	}
	return count && !next && scopes[count - 1].method == code->method ? count : 0;
}

bool vm_still_has(const struct vm *vm, const struct compiled *code)
{
	const struct jvm_layout *layout = &vm->shared.layout;
	size_t method_at = layout->block_bytes + layout->nmethod_method;
	size_t id_at = layout->block_bytes + layout->nmethod_id;
	size_t size = MAX(method_at + sizeof(code->method), id_at + sizeof(code->compile_id));
	uint8_t bytes[1024];

	return size <= sizeof(bytes) &&
	       memory_read_anew(&vm->memory, code->blob - layout->block_bytes, bytes, size) &&
	       bytes[vm->block_used] == 1 &&
	       !memcmp(bytes + method_at, &code->method, sizeof(code->method)) &&
	       !memcmp(bytes + id_at, &code->compile_id, sizeof(code->compile_id));
}
