#include "runtime/jvm/fields.h"

#include <ctype.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/alloc.h"
#include "runtime/jvm/decode.h"

#define FIELDS_BYTES 4096
#define MAX_LISTED_THREADS 4096
#define MAX_THREAD_NAME 256

/* Before Java 21, a field is six 16-bit numbers. */
enum {
	SLOT_NAME = 1,
	SLOT_LOW_OFFSET = 4,
	SLOT_HIGH_OFFSET,
	FIELD_SLOTS
};
#define OFFSET_TAG_BITS 2
/* Since, its flags say which of three more numbers follow. */
#define FLAGS_WITH_NUMBERS 0x15
#define FLAG_INJECTED 2

size_t vm_symbol(const struct vm *vm, uint64_t holder, uint8_t text[JVM_NAME_BYTES])
{
	const struct jvm_layout *layout = &vm->shared.layout;
	uint64_t symbol = memory_word(&vm->memory, holder) & ~1ULL;
	size_t size = memory_number(&vm->memory, symbol + layout->symbol_length, sizeof(uint16_t));

	size = MIN(size, JVM_NAME_BYTES);
	return memory_read(&vm->memory, symbol + layout->symbol_body, text, size) ? size : 0;
}

bool vm_symbol_is(const struct vm *vm, uint64_t holder, const char *name)
{
	uint8_t text[JVM_NAME_BYTES];

	return vm_symbol(vm, holder, text) == strlen(name) && !memcmp(text, name, strlen(name));
}

static uint32_t field_in_stream(const struct vm *vm, struct cursor *fields, uint64_t entries,
				const char *name)
{
	unsigned int version = vm->shared.layout.version;
	uint32_t count = jvm_number(fields, version);

	jvm_number(fields, version);
	while (count-- && !fields->failed) {
		uint32_t numbers[5]; /* its name, type, offset, access and flags */

		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			numbers[i] = jvm_number(fields, version);
		if (!(numbers[4] & FLAG_INJECTED) && !fields->failed &&
		    vm_symbol_is(vm, entries + 8ULL * numbers[0], name))
			return numbers[2];
		for (int i = __builtin_popcount(numbers[4] & FLAGS_WITH_NUMBERS); i; i--)
			jvm_number(fields, version);
	}
	return 0;
}

static uint32_t field_in_array(const struct vm *vm, struct cursor *fields, uint64_t entries,
			       const char *name)
{
	while (!fields->failed) {
		uint32_t slots[FIELD_SLOTS];

		for (size_t i = 0; i < FIELD_SLOTS; i++)
			slots[i] = cursor_fixed(fields, sizeof(uint16_t));
		if (!fields->failed && vm_symbol_is(vm, entries + 8ULL * slots[SLOT_NAME], name))
			return (slots[SLOT_HIGH_OFFSET] << 16 | slots[SLOT_LOW_OFFSET]) >>
			       OFFSET_TAG_BITS;
	}
	return 0;
}

uint16_t vm_field(const struct vm *vm, uint64_t klass, const char *name)
{
	const struct memory *memory = &vm->memory;
	uint64_t array = memory_word(memory, klass + vm->klass_fields);
	uint64_t entries =
		memory_word(memory, klass + vm->klass_constants) + vm->shared.layout.pool_bytes;
	size_t size = memory_number(memory, array, 4) * (vm->has_field_stream ? 1 : 2);
	uint8_t bytes[FIELDS_BYTES];
	struct cursor fields = { bytes, bytes + MIN(size, sizeof(bytes)), false };

	if (!memory_read(memory, array + 4, bytes, fields.end - bytes))
		return 0;

	uint32_t offset = vm->has_field_stream ? field_in_stream(vm, &fields, entries, name)
					       : field_in_array(vm, &fields, entries, name);

	return offset <= UINT16_MAX ? offset : 0;
}

/* ZGC keeps its state in a reference's low bits, and on x86-64 one of them tells how many. */
static uint64_t uncolored(const struct vm *vm, uint64_t oop)
{
	if (!vm->has_colored_oops)
		return oop;
	return oop >> (ARCH_ARM64 ? 16 : 13 + __builtin_ctzll(oop >> 12 | 8));
}

static uint64_t oop_at(const struct vm *vm, uint64_t address)
{
	const struct jvm_layout *layout = &vm->shared.layout;
	uint64_t oop = memory_number(&vm->memory, address, layout->oop_bytes);

	if (layout->oop_bytes == sizeof(oop))
		return uncolored(vm, oop);
	return oop ? vm->shared.oop_base + (oop << layout->oop_shift) : 0;
}

static char *string_text(const struct vm *vm, uint64_t string)
{
	const struct memory *memory = &vm->memory;
	uint64_t array = oop_at(vm, string + vm->string_value);
	uint64_t coder = vm->string_coder ? memory_number(memory, string + vm->string_coder, 1) : 1;
	/* Java 8's is an array of characters, and later ones' of bytes. */
	size_t length =
		memory_number(memory, array + vm->array_length, 4) >> (vm->string_coder && coder);
	uint16_t units[MAX_THREAD_NAME + 1] = { 0 };
	size_t size = 0;

	if (coder > 1 || !length || length > UINT16_MAX)
		return NULL;
	length = MIN(length, MAX_THREAD_NAME);
	for (size_t i = 0; i < length; i++) {
		units[i] = memory_number(memory, array + vm->array_data + (i << coder), 1 + coder);
		if (units[i] < ' ')
			return NULL;
	}
	return (char *)u16_to_u8(units, length + 1, NULL, &size);
}

static char *java_name(const struct vm *vm, uint64_t thread)
{
	uint64_t object = memory_word(&vm->memory, thread + vm->thread_object);

	if (vm->has_oop_handles)
		object = uncolored(vm, memory_word(&vm->memory, object));
	return vm->thread_name ? string_text(vm, oop_at(vm, object + vm->thread_name)) : NULL;
}

/* Of a collector's thread, or the JVM's own. */
static char *native_name(const struct vm *vm, uint64_t thread)
{
	char name[64];

	memory_string(&vm->memory, memory_word(&vm->memory, thread + vm->native_thread_name), name,
		      sizeof(name));
	for (const char *next = name; *next; next++) {
		if (!isascii(*next) || !isprint(*next))
			return NULL;
	}
	/* Shorter ones could be the bytes of a pointer. */
	return strlen(name) > 6 ? xstrdup(name) : NULL;
}

static uint64_t label_of(const struct vm *vm, uint64_t thread)
{
	uint64_t os_thread = memory_word(&vm->memory, thread + vm->thread_os);

	return thread | memory_number(&vm->memory, os_thread + vm->os_thread_id, 2)
				<< JVM_THREAD_BITS;
}

void vm_list_threads(const struct vm *vm, label_vector *labels)
{
	const struct memory *memory = &vm->memory;
	uint64_t list = memory_word(memory, vm->thread_list);
	uint64_t count = list ? memory_number(memory, list + vm->list_length, 4) : UINT32_MAX;
	uint64_t holder = list ? memory_word(memory, list + vm->list_threads) : vm->first_thread;

	for (size_t i = 0; i < MIN(count, MAX_LISTED_THREADS); i++) {
		uint64_t thread = memory_word(memory, holder);

		if (!thread)
			return;
		vector_push(labels, label_of(vm, thread));
		holder = list ? holder + sizeof(thread) : thread + vm->thread_next;
	}
}

char *vm_thread_name(const struct vm *vm, uint64_t label)
{
	uint64_t thread = label % (1ULL << JVM_THREAD_BITS);

	/* Another thread may have its memory by now. */
	if (label_of(vm, thread) != label)
		return NULL;
	return java_name(vm, thread) ?: native_name(vm, thread);
}
