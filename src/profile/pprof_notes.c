#include "profile/pprof_notes.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/language.h"

/* pprof does not show comments that start with '#'. */
#define COMMENT_PREFIX "#bpfprof "
#define MAX_NOTES_MIB 32

enum field_type {
	FIELD_TEXT,
	FIELD_FLAG,
	FIELD_32_BITS,
	FIELD_64_BITS,
};

struct field {
	const char *key;
	size_t offset;
	enum field_type type;
};

/* The keys are part of the file format: one that has been released must stay. */
#define EVENT_FIELD(member, type)                                          \
	{                                                                  \
#member, offsetof(struct profile_event_info, member), type \
	}
static const struct field event_fields[] = {
	EVENT_FIELD(name, FIELD_TEXT),
	EVENT_FIELD(requested, FIELD_TEXT),
	EVENT_FIELD(replaced, FIELD_FLAG),
	EVENT_FIELD(unit, FIELD_TEXT),
	EVENT_FIELD(attributes, FIELD_TEXT),
	EVENT_FIELD(desc.pmu, FIELD_TEXT),
	EVENT_FIELD(desc.base, FIELD_TEXT),
	EVENT_FIELD(desc.label, FIELD_TEXT),
	EVENT_FIELD(desc.excludes, FIELD_32_BITS),
	EVENT_FIELD(desc.precision, FIELD_32_BITS),
	EVENT_FIELD(precise_ip, FIELD_32_BITS),
	EVENT_FIELD(counts_unknown, FIELD_FLAG),
	EVENT_FIELD(has_stacks, FIELD_FLAG),
	EVENT_FIELD(taken, FIELD_64_BITS),
	EVENT_FIELD(truncated, FIELD_64_BITS),
	EVENT_FIELD(folded, FIELD_64_BITS),
	EVENT_FIELD(count, FIELD_64_BITS),
	EVENT_FIELD(enabled_ns, FIELD_64_BITS),
	EVENT_FIELD(running_ns, FIELD_64_BITS),
	EVENT_FIELD(throttled, FIELD_64_BITS),
	EVENT_FIELD(unsampled, FIELD_64_BITS),
	EVENT_FIELD(idle, FIELD_64_BITS),
	EVENT_FIELD(has_times, FIELD_FLAG),
	EVENT_FIELD(first_time_ns, FIELD_64_BITS),
	EVENT_FIELD(last_time_ns, FIELD_64_BITS),
};

static const char *const kind_names[] = {
	[CODE_USER] = "user",	  [CODE_KERNEL] = "kernel",	      [CODE_JIT] = "jit",
	[CODE_MARKER] = "marker", [CODE_INTERPRETED] = "interpreted",
};

/* Returns the value, which the object now owns. */
static json_t *set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, must_have(value));
	return value;
}

static uint64_t number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* The index of the name under `key`, or `otherwise` for one that only a later release knows. */
static size_t choice_at(const json_t *object, const char *key, const char *const *names,
			size_t count, size_t otherwise)
{
	const char *name = json_string_value(json_object_get(object, key));

	for (size_t i = 0; name && i < count; i++) {
		if (!strcmp(name, names[i]))
			return i;
	}
	return otherwise;
}

static json_t *field_to_json(const void *place, enum field_type type)
{
	if (type == FIELD_TEXT)
		return json_string(*(const char *const *)place);
	if (type == FIELD_FLAG)
		return json_boolean(*(const bool *)place);
	return json_integer(type == FIELD_32_BITS ? *(const uint32_t *)place
						  : *(const uint64_t *)place);
}

static void field_from_json(void *place, enum field_type type, const json_t *value)
{
	if (type == FIELD_TEXT)
		*(const char **)place = json_string_value(value);
	else if (type == FIELD_FLAG)
		*(bool *)place = json_is_true(value);
	else if (type == FIELD_32_BITS)
		*(uint32_t *)place = json_integer_value(value);
	else
		*(uint64_t *)place = json_integer_value(value);
}

json_t *notes_new(const struct profile *profile)
{
	json_t *notes = must_have(json_object());

	set(notes, "events", json_array());
	set(notes, "mappings", json_object());
	if (profile->cpu_time.known) {
		json_t *cpu_time = set(notes, "cpu_time", json_object());

		set(cpu_time, "user_ns", json_integer(profile->cpu_time.user_ns));
		set(cpu_time, "system_ns", json_integer(profile->cpu_time.system_ns));
	}
	if (profile->slicing.quantum_ns) {
		json_t *slices = set(notes, "slices", json_object());

		set(slices, "quantum_ns", json_integer(profile->slicing.quantum_ns));
		set(slices, "coarse_ns", json_integer(profile->slicing.coarse_ns));
		set(slices, "coarse_until_ns", json_integer(profile->slicing.coarse_until_ns));
	}
	return notes;
}

struct slicing notes_slicing(const json_t *notes)
{
	const json_t *slices = json_object_get(notes, "slices");
	struct slicing slicing = { .quantum_ns = number_at(slices, "quantum_ns"),
				   .coarse_ns = number_at(slices, "coarse_ns"),
				   .coarse_until_ns = number_at(slices, "coarse_until_ns") };

	return (slicing.quantum_ns | slicing.coarse_ns | slicing.coarse_until_ns) < MAX_SLICED_NS
		       ? slicing
		       : (struct slicing){ 0 };
}

void notes_add_event(json_t *notes, const struct profile_event *event)
{
	json_t *object = must_have(json_object());

	for (const struct field *field = event_fields;
	     field < event_fields + ARRAY_SIZE(event_fields); field++)
		set(object, field->key,
		    field_to_json((const char *)&event->info + field->offset, field->type));
	set(object, "desc.kind", json_string(event_kind_names[event->info.desc.kind]));
	if (*event->info.period.type)
		set(object, "period_is_stated", json_true());
	set(object, "samples", json_integer(event->reported));
	set(object, "period", json_integer(event->weight));

	json_t *walk_ends = set(object, "walk_ends", json_object());

	for (size_t i = 0; i < event->walk_end_count; i++)
		set(walk_ends, event->walk_ends[i].reason, json_integer(event->walk_ends[i].count));
	json_array_append_new(json_object_get(notes, "events"), object);
}

static char *key_of_mapping(uint64_t memory_start)
{
	return xasprintf("%" PRIx64, memory_start);
}

void notes_add_mapping(json_t *notes, uint64_t memory_start, const struct profile_mapping *mapping)
{
	auto_mem char *key = key_of_mapping(memory_start);
	json_t *object = set(json_object_get(notes, "mappings"), key, json_object());

	set(object, "kind", json_string(kind_names[mapping->kind]));
	if (mapping->language)
		set(object, "language", json_string(language_names[mapping->language]));
	set(object, "size", json_integer(mapping->size));
	set(object, "mtime_ns", json_integer(mapping->mtime_ns));
	if (!mapping->code.size)
		return;
	set(object, "code_offset", json_integer(mapping->code.offset));
	set(object, "code_size", json_integer(mapping->code.size));
	set(object, "code_address", json_integer(mapping->code.address));
}

char *notes_to_comment(const json_t *notes)
{
	auto_mem char *text = must_have(json_dumps(notes, JSON_COMPACT));

	return xasprintf(COMMENT_PREFIX "%d %s", SAVED_FORMAT_VERSION, text);
}

static const json_t *event_at(const json_t *notes, size_t index)
{
	return json_array_get(json_object_get(notes, "events"), index);
}

int notes_from_comment(const char *comment, json_t **ret, struct error *err)
{
	size_t prefix_length = strlen(COMMENT_PREFIX);
	json_error_t why;
	char *text;

	if (strncmp(comment, COMMENT_PREFIX, prefix_length))
		return 0;

	unsigned long version = strtoul(comment + prefix_length, &text, 10);

	if (!version)
		return 0;
	if (version > SAVED_FORMAT_VERSION)
		return error_set(
			err, ENOTSUP,
			"it has format version %lu, and this bpfprof reads up to version %d: upgrade bpfprof",
			version, SAVED_FORMAT_VERSION);
	if (strlen(text) > MAX_NOTES_MIB << 20)
		return error_set(err, EFBIG, "its notes are larger than the limit of %d MiB",
				 MAX_NOTES_MIB);

	json_auto_t *notes = json_loads(text, 0, &why);

	if (!notes)
		return error_set(err, EBADMSG,
				 "it is corrupt (its notes: %s): copy or record it again",
				 why.text);
	for (size_t i = 0; event_at(notes, i); i++) {
		if (json_object_size(json_object_get(event_at(notes, i), "walk_ends")) >
		    MAX_SAVED_REASONS)
			return error_set(err, EFBIG,
					 "its stacks end for more than the limit of %d reasons",
					 MAX_SAVED_REASONS);
	}
	*ret = take(notes);
	return 0;
}

void notes_describe_mapping(const json_t *notes, uint64_t memory_start,
			    struct profile_mapping *mapping)
{
	auto_mem char *key = key_of_mapping(memory_start);
	const json_t *object = json_object_get(json_object_get(notes, "mappings"), key);

	mapping->kind =
		choice_at(object, "kind", kind_names, ARRAY_SIZE(kind_names), mapping->kind);
	mapping->language = choice_at(object, "language", language_names,
				      ARRAY_SIZE(language_names), LANGUAGE_NONE);
	mapping->size = number_at(object, "size");
	mapping->mtime_ns = number_at(object, "mtime_ns");
	if (object)
		mapping->code = (struct code_segment){ number_at(object, "code_offset"),
						       number_at(object, "code_size"),
						       number_at(object, "code_address") };
}

bool notes_fit_event(const json_t *notes, uint32_t event, uint64_t reported, uint64_t weight)
{
	const json_t *object = event_at(notes, event);

	return object && number_at(object, "samples") == reported &&
	       number_at(object, "period") == weight;
}

void notes_restore(const json_t *notes, uint32_t event_count, const struct stated_period *period,
		   struct profile_builder *builder)
{
	const json_t *cpu_time = json_object_get(notes, "cpu_time");

	profile_builder_set_cpu_time(builder,
				     (struct profile_cpu_time){ cpu_time != NULL,
								number_at(cpu_time, "user_ns"),
								number_at(cpu_time, "system_ns") });
	for (uint32_t event = 0; event < event_count; event++) {
		const json_t *object = event_at(notes, event);
		json_t *walk_ends = json_object_get(object, "walk_ends"), *count;
		struct profile_event_info info = { 0 };
		const char *reason;

		for (const struct field *field = event_fields;
		     field < event_fields + ARRAY_SIZE(event_fields); field++)
			field_from_json((char *)&info + field->offset, field->type,
					json_object_get(object, field->key));
		info.desc.kind = choice_at(object, "desc.kind", event_kind_names, EVENT_KIND_COUNT,
					   EVENT_OCCURRENCES);
		if (json_object_get(object, "period_is_stated"))
			info.period = *period;
		profile_builder_update_event(builder, event, &info);
		json_object_foreach(walk_ends, reason, count) {
			profile_builder_add_walk_end(builder, event, reason,
						     json_integer_value(count));
		}
	}
}
