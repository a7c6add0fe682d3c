#include "runtime/jvm/tables.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

/* A JDK has under 1,000 of each kind. */
#define MAX_ENTRIES 4096
#define NAME_BYTES 96

struct reader {
	struct vm_tables *tables;
	const struct memory *memory;
	symbol_finder *find;
	void *context;
};

static uint64_t exported(const struct reader *reader, const char *name)
{
	auto_mem char *symbol = xasprintf("gHotSpotVM%s", name);

	return memory_word(reader->memory, reader->find(reader->context, symbol));
}

static char *text_at(const struct reader *reader, uint64_t holder, char text[NAME_BYTES])
{
	return memory_string(reader->memory, memory_word(reader->memory, holder), text, NAME_BYTES);
}

static void add(struct vm_tables *tables, const char *name, struct vm_entry entry)
{
	if (intern_add(&tables->names, name, strlen(name)) == tables->entries.size)
		vector_push(&tables->entries, entry);
}

/* Only for the fields whose types change between versions. */
static uint8_t width_of(const char *type)
{
	if (!strcmp(type, "u2") || strstr(type, "int16_t"))
		return 2;
	return !strcmp(type, "address") || strchr(type, '*') ? 8 : 4;
}

static void read_fields(const struct reader *reader)
{
	const struct memory *memory = reader->memory;
	uint64_t entry = exported(reader, "Structs");
	uint64_t stride = exported(reader, "StructEntryArrayStride");
	uint64_t owner_at = exported(reader, "StructEntryTypeNameOffset");
	uint64_t field_at = exported(reader, "StructEntryFieldNameOffset");
	uint64_t type_at = exported(reader, "StructEntryTypeStringOffset");
	uint64_t is_static_at = exported(reader, "StructEntryIsStaticOffset");
	uint64_t offset_at = exported(reader, "StructEntryOffsetOffset");
	uint64_t address_at = exported(reader, "StructEntryAddressOffset");
	char owner[NAME_BYTES], text[NAME_BYTES], name[2 * NAME_BYTES + 2];

	for (int i = 0; i < MAX_ENTRIES && *text_at(reader, entry + owner_at, owner);
	     i++, entry += stride) {
		bool is_static = memory_number(memory, entry + is_static_at, sizeof(int32_t));

		snprintf(name, sizeof(name), "%s::%s", owner,
			 text_at(reader, entry + field_at, text));
		add(reader->tables, name,
		    (struct vm_entry){
			    memory_word(memory, entry + (is_static ? address_at : offset_at)),
			    width_of(text_at(reader, entry + type_at, text)) });
	}
}

static void read_numbers(const struct reader *reader, const char *table, const char *stride_name,
			 const char *name_offset, const char *value_offset)
{
	uint64_t entry = exported(reader, table), stride = exported(reader, stride_name);
	uint64_t name_at = exported(reader, name_offset), value_at = exported(reader, value_offset);
	char name[NAME_BYTES];

	for (int i = 0; i < MAX_ENTRIES && *text_at(reader, entry + name_at, name);
	     i++, entry += stride) {
		int32_t value = (int32_t)memory_number(reader->memory, entry + value_at, 4);

		add(reader->tables, name, (struct vm_entry){ (int64_t)value, sizeof(value) });
	}
}

void vm_tables_read(struct vm_tables *tables, const struct memory *memory, symbol_finder *find,
		    void *context)
{
	const struct reader reader = { tables, memory, find, context };

	read_fields(&reader);
	read_numbers(&reader, "Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
		     "TypeEntrySizeOffset");
	read_numbers(&reader, "IntConstants", "IntConstantEntryArrayStride",
		     "IntConstantEntryNameOffset", "IntConstantEntryValueOffset");
}

void vm_tables_deinit(struct vm_tables *tables)
{
	intern_deinit(&tables->names);
	vector_deinit(&tables->entries);
}

struct vm_entry vm_tables_find(const struct vm_tables *tables, const char *names)
{
	for (size_t length; *names; names += length + strspn(names + length, " ")) {
		uint32_t id;

		length = strcspn(names, " ");
		if (intern_find(&tables->names, names, length, &id))
			return tables->entries.items[id];
	}
	return (struct vm_entry){ 0 };
}
