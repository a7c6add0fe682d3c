#include "profile/otlp_dictionary.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/labels.h"
#include "profile/stacks.h"

#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

void append_message(packed_message *bytes, const void *message)
{
	vector_reserve(bytes, bytes->size + protobuf_c_message_get_packed_size(message) + 1);
	bytes->size += protobuf_c_message_pack(message, bytes->items + bytes->size);
}

static uint32_t add_entry(struct otlp_dictionary *dictionary, enum otlp_table table,
			  const void *message)
{
	dictionary->entry.size = 0;
	append_message(&dictionary->entry, message);
	return intern_add(&dictionary->tables[table], dictionary->entry.items,
			  dictionary->entry.size);
}

static uint32_t add_link(struct otlp_dictionary *dictionary, uint8_t *trace_id, uint8_t *span_id)
{
	Otlp__Link link = OTLP__LINK__INIT;

	link.trace_id = (ProtobufCBinaryData){ TRACE_ID_BYTES, trace_id };
	link.span_id = (ProtobufCBinaryData){ SPAN_ID_BYTES, span_id };
	return add_entry(dictionary, OTLP_LINKS, &link);
}

/* Index 0 of each table stands for "none". */
void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile)
{
	uint8_t zeros[TRACE_ID_BYTES] = { 0 };

	*dictionary =
		(struct otlp_dictionary){ .profile = profile,
					  .location_of_frame = xcalloc(profile->frame_count + 1UL,
								       sizeof(uint32_t)) };
	for (enum otlp_table table = 0; table < OTLP_TABLES; table++) {
		if (table != OTLP_LINKS)
			intern_add(&dictionary->tables[table], "", 0);
	}
	add_link(dictionary, zeros, zeros);
}

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
	for (enum otlp_table table = 0; table < OTLP_TABLES; table++)
		intern_deinit(&dictionary->tables[table]);
	free(dictionary->location_of_frame);
	vector_deinit(&dictionary->entry);
	vector_deinit(&dictionary->locations);
}

uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text)
{
	return intern_add(&dictionary->tables[OTLP_STRINGS], text, strlen(text));
}

uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const struct profile_label *label)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = label->text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (label->text)
		value.text = (char *)label->text;
	else
		value.number = label->number;
	attribute.key = otlp_string(dictionary, label->key);
	attribute.value = &value;
	if (!label->text && strcmp(label->unit, LABEL_ID_UNIT) != 0)
		attribute.unit = otlp_string(dictionary, label->unit);
	return add_entry(dictionary, OTLP_ATTRIBUTES, &attribute);
}

static bool parse_id(const char *text, uint8_t *bytes, size_t size)
{
	if (strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")])
		return false;
	for (size_t i = 0; i < size; i++)
		bytes[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
	return true;
}

uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace_id, const char *span_id)
{
	uint8_t trace[TRACE_ID_BYTES], span[SPAN_ID_BYTES];

	return parse_id(trace_id, trace, sizeof(trace)) && parse_id(span_id, span, sizeof(span))
		       ? add_link(dictionary, trace, span)
		       : 0;
}

static uint32_t add_function(struct otlp_dictionary *dictionary,
			     const struct profile_function *function)
{
	Otlp__Function message = OTLP__FUNCTION__INIT;

	message.name = otlp_string(dictionary, *function->name ? function->name : "[unknown]");
	message.system_name = otlp_string(dictionary, function->raw_name);
	message.filename = otlp_string(dictionary, function->file);
	message.start_line = function->start_line;
	return add_entry(dictionary, OTLP_FUNCTIONS, &message);
}

/* Where the addresses that the file was linked at are unknown, its offsets serve as addresses. */
static struct code_segment segment_of(const struct profile_mapping *mapping, uint64_t offset)
{
	if (mapping->code.address != NO_LINK_ADDRESS &&
	    offset - mapping->code.offset < mapping->code.size)
		return mapping->code;
	return (struct code_segment){ .size = UINT64_MAX };
}

static uint32_t add_mapping(struct otlp_dictionary *dictionary,
			    const struct profile_mapping *mapping, struct code_segment segment)
{
	Otlp__Mapping message = OTLP__MAPPING__INIT;
	uint32_t build_id = 0;

	if (!*mapping->path)
		return 0;
	if (*mapping->build_id)
		build_id = otlp_attribute(
			dictionary, &(struct profile_label){ "process.executable.build_id.gnu",
							     .text = mapping->build_id });
	message.memory_start = segment.address;
	message.memory_limit = segment.address + segment.size;
	message.file_offset = segment.offset;
	message.filename = otlp_string(dictionary, mapping->path);
	message.n_attributes = build_id != 0;
	message.attributes = &build_id;
	return add_entry(dictionary, OTLP_MAPPINGS, &message);
}

/* NULL if the conventions have no word for it. */
static const char *frame_type(const struct profile_mapping *mapping)
{
	static const char *const by_language[] = {
		[LANGUAGE_PYTHON] = "cpython",	[LANGUAGE_JAVA] = "jvm",
		[LANGUAGE_JAVASCRIPT] = "v8js", [LANGUAGE_RUBY] = "ruby",
		[LANGUAGE_PHP] = "php",		[LANGUAGE_PERL] = "perl",
	};

	if (mapping->language)
		return mapping->language < ARRAY_SIZE(by_language) ? by_language[mapping->language]
								   : NULL;
	return mapping->kind == CODE_KERNEL ? "kernel"
	       : mapping->kind == CODE_USER ? "native"
					    : NULL;
}

static uint32_t add_location(struct otlp_dictionary *dictionary, const struct profile_frame *frame,
			     const struct profile_mapping *mapping,
			     const struct profile_function *functions)
{
	auto_mem Otlp__Line *lines = xcalloc(frame->line_count, sizeof(*lines));
	auto_mem Otlp__Line **pointers = xcalloc(frame->line_count, sizeof(*pointers));
	struct code_segment segment = segment_of(mapping, frame->address);
	Otlp__Location location = OTLP__LOCATION__INIT;
	uint32_t type = 0;

	for (uint32_t i = 0; i < frame->line_count; i++) {
		otlp__line__init(pointers[i] = &lines[i]);
		lines[i].function = add_function(dictionary, &functions[frame->lines[i].function]);
		lines[i].line = frame->lines[i].line;
	}

	const char *type_name = frame_type(mapping);

	if (type_name)
		type = otlp_attribute(dictionary, &(struct profile_label){ "profile.frame.type",
									   .text = type_name });
	location.mapping = add_mapping(dictionary, mapping, segment);
	location.address = frame->address - segment.offset + segment.address;
	location.n_lines = frame->line_count;
	location.lines = pointers;
	location.n_attributes = type != 0;
	location.attributes = &type;
	return add_entry(dictionary, OTLP_LOCATIONS, &location);
}

static uint32_t add_stack(struct otlp_dictionary *dictionary, uint32_t *locations, size_t count)
{
	Otlp__Stack stack = OTLP__STACK__INIT;

	stack.n_locations = count;
	stack.locations = locations;
	return add_entry(dictionary, OTLP_STACKS, &stack);
}

uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t leaf)
{
	const struct profile *profile = dictionary->profile;

	dictionary->locations.size = 0;
	for_each_node(node, profile, leaf) {
		const struct profile_frame *frame = &profile->frames[node->value];
		uint32_t *location = &dictionary->location_of_frame[node->value];

		*location = *location
				    ?: add_location(dictionary, frame,
						    &profile->mappings[frame->mapping],
						    profile->functions);
		vector_push(&dictionary->locations, *location);
	}
	return add_stack(dictionary, dictionary->locations.items, dictionary->locations.size);
}

uint32_t otlp_marker_stack(struct otlp_dictionary *dictionary, const char *name)
{
	uint32_t location = add_location(
		dictionary,
		&(struct profile_frame){ .line_count = 1, .lines = &(struct profile_line){ 0 } },
		&(struct profile_mapping){ .path = "", .kind = CODE_MARKER },
		&(struct profile_function){ .name = name, .raw_name = name, .file = "" });

	return add_stack(dictionary, &location, 1);
}

static ProtobufCBinaryData *entries_of(const struct otlp_dictionary *dictionary,
				       enum otlp_table table, size_t *count)
{
	const struct intern *entries = &dictionary->tables[table];
	ProtobufCBinaryData *list = xcalloc(entries->count, sizeof(*list));

	for (uint32_t i = 0; i < entries->count; i++)
		list[i].data = (uint8_t *)intern_key(entries, i, &list[i].len);
	*count = entries->count;
	return list;
}

void otlp_dictionary_append(const struct otlp_dictionary *dictionary, packed_message *request)
{
	Otlp__Request message = OTLP__REQUEST__INIT;
	Otlp__Dictionary tables = OTLP__DICTIONARY__INIT;
	ProtobufCBinaryData *lists[] = {
		tables.mappings = entries_of(dictionary, OTLP_MAPPINGS, &tables.n_mappings),
		tables.locations = entries_of(dictionary, OTLP_LOCATIONS, &tables.n_locations),
		tables.functions = entries_of(dictionary, OTLP_FUNCTIONS, &tables.n_functions),
		tables.links = entries_of(dictionary, OTLP_LINKS, &tables.n_links),
		tables.strings = entries_of(dictionary, OTLP_STRINGS, &tables.n_strings),
		tables.attributes = entries_of(dictionary, OTLP_ATTRIBUTES, &tables.n_attributes),
		tables.stacks = entries_of(dictionary, OTLP_STACKS, &tables.n_stacks),
	};

	message.dictionary = &tables;
	append_message(request, &message);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		free(lists[i]);
}
