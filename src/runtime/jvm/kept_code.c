#include "runtime/jvm/kept_code.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

void kept_code_deinit(struct kept_code *kept)
{
	intern_deinit(&kept->texts);
	intern_deinit(&kept->serials);
	vector_deinit(&kept->entries);
	intern_deinit(&kept->inlined);
	vector_deinit(&kept->methods);
}

size_t kept_code_bytes(const struct kept_code *kept)
{
	return intern_memory(&kept->texts) + intern_memory(&kept->serials) +
	       intern_memory(&kept->inlined) + kept->entries.capacity * sizeof(struct kept_entry) +
	       kept->methods.capacity * sizeof(struct kept_method);
}

/* Takes over the text, which may be NULL. */
static uint32_t keep_text(struct kept_code *kept, char *text)
{
	auto_mem char *owned = text;

	return owned ? 1 + intern_add_string(&kept->texts, owned) : 0;
}

static const char *text_of(const struct kept_code *kept, uint32_t id)
{
	return id ? intern_string(&kept->texts, id - 1) : NULL;
}

static struct kept_method keep_method(struct kept_code *kept, const struct bytes parts[JVM_PARTS],
				      unsigned int version)
{
	size_t size = jvm_lines_size(parts[JVM_LINES], version);

	return (struct kept_method){
		.name = keep_text(kept, jvm_method_name(parts[JVM_CLASS], parts[JVM_NAME])),
		.file = keep_text(kept, jvm_source_path(parts[JVM_CLASS], parts[JVM_FILE])),
		.lines = size ? 1 + intern_add(&kept->texts, parts[JVM_LINES].start, size) : 0,
	};
}

static struct kept_method keep_stub(struct kept_code *kept, const struct vm *vm,
				    const struct jvm_record *record, struct bytes copy)
{
	char name[JVM_STUB_NAME_BYTES + 1] = "";

	if (record->is_whole && copy.size < sizeof(name))
		memcpy(name, copy.start, copy.size);
	else
		memory_string(&vm->memory, record->method, name, sizeof(name));

	auto_mem char *printable = text_printable(name);

	return (struct kept_method){
		.name = *name ? keep_text(kept, xasprintf("[stub: %s]", printable)) : 0
	};
}

void kept_code_add(struct kept_code *kept, const struct vm *vm, const struct jvm_record *record)
{
	struct kept_entry entry = { .pid = (int32_t)record->pid,
				    .version = vm->shared.layout.version };
	const uint8_t *next = (const uint8_t *)record->parts;
	struct method_parts found;

	for (enum jvm_part part = 0; part < JVM_PARTS; next += record->sizes[part++])
		found.parts[part] = (struct bytes){ next, record->sizes[part] };
	found.const_method = record->const_method;
	if (record->type == JVM_COMPILED)
		entry.code = (struct compiled){ record->blob, record->method, record->compile_id };
	/* Pages that were never touched belong to the JDK's archive, whose classes stay. */
	if (record->type != JVM_STUB && !record->is_whole)
		vm_read_method(vm, record->method, &found);
	if (record->type == JVM_STUB)
		entry.method = keep_stub(kept, vm, record, found.parts[JVM_NAME]);
	else if (found.const_method == record->const_method)
		entry.method = keep_method(kept, found.parts, entry.version);

	kept->serials.key_size = sizeof(record->serial);
	if (intern_add(&kept->serials, &record->serial, sizeof(record->serial)) ==
	    kept->entries.size)
		vector_push(&kept->entries, entry);
}

const struct kept_entry *kept_code_find(const struct kept_code *kept, uint32_t serial)
{
	uint32_t id;

	return intern_find(&kept->serials, &serial, sizeof(serial), &id) &&
			       kept->entries.items[id].method.name
		       ? &kept->entries.items[id]
		       : NULL;
}

/* A Method lasts as long as any code that it is inlined in, and no longer. */
static struct kept_method inlined_method(struct kept_code *kept, const struct kept_entry *entry,
					 const struct vm *vm, uint64_t method)
{
	const uint64_t key[] = { entry - kept->entries.items, method };
	struct method_parts found;

	kept->inlined.key_size = sizeof(key);

	uint32_t id = intern_add(&kept->inlined, key, sizeof(key));

	if (id == kept->methods.size) {
		vm_read_method(vm, method, &found);
		vector_push(&kept->methods, keep_method(kept, found.parts, entry->version));
	}
	return kept->methods.items[id];
}

static struct java_line line_in(const struct kept_code *kept, struct kept_method method,
				unsigned int version, uint32_t index)
{
	struct java_line line = { text_of(kept, method.name), text_of(kept, method.file), 0 };
	struct bytes lines;

	if (method.lines && index != JVM_NO_PLACE) {
		lines.start = intern_key(&kept->texts, method.lines - 1, &lines.size);
		line.line = jvm_line_of(lines, version, index);
	}
	return line;
}

size_t kept_code_lines(struct kept_code *kept, const struct kept_entry *entry, const struct vm *vm,
		       uint32_t place, struct java_line lines[MAX_SCOPES])
{
	struct scope scopes[MAX_SCOPES];
	struct kept_method methods[MAX_SCOPES];
	size_t count = entry->code.blob && vm && place != JVM_NO_PLACE
			       ? vm_read_scopes(vm, &entry->code, place, scopes)
			       : 0;

	for (size_t i = 0; i < count; i++) {
		methods[i] = inlined_method(kept, entry, vm, scopes[i].method);
		if (!methods[i].name)
			count = 0;
	}
	if (!count || methods[count - 1].name != entry->method.name ||
	    !vm_still_has(vm, &entry->code)) {
		lines[0] = line_in(kept, entry->method, entry->version,
				   entry->code.blob ? JVM_NO_PLACE : place);
		return 1;
	}
	for (size_t i = 0; i < count; i++)
		lines[i] = line_in(kept, methods[i], entry->version, scopes[i].index);
	return count;
}
