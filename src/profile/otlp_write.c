/* A resource for each service and container, and in it a Profile for each event. */
#include <string.h>
#include <sys/param.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/otlp.h"
#include "profile/pprof_notes.h"
#include "profile/save.h"

#define UNKNOWN_SERVICE "unknown_service"
#define SERVICE_SUFFIX ".service"

/* What a label set becomes. */
struct sample_origin {
	bool is_known;
	uint32_t resource, link;
	uint32_t first_attribute, attribute_count;
};

struct resource {
	packed_message samples; /* of the event in hand */
	VECTOR(ProtobufCBinaryData) profiles;
};

struct otlp_writer {
	const struct profile *profile;
	const struct profile_label *common;
	size_t common_count;
	struct otlp_dictionary dictionary;
	struct sample_origin *origins;
	VECTOR(uint32_t) attributes;
	struct intern packed_resources;
	VECTOR(struct resource) resources;
};

static void add_resource_attribute(packed_message *resource, const char *key, const char *text)
{
	auto_mem char *valid = text_valid_utf8(text);
	Otlp__Resource message = OTLP__RESOURCE__INIT;
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = valid;
	pair.key = (char *)key;
	pair.value = &value;
	message.attribute = &pair;
	if (*text)
		append_message(resource, &message);
}

static uint32_t resource_of(struct otlp_writer *writer, const char *service, const char *unit,
			    const char *container)
{
	auto_vector packed_message resource = { 0 };
	const char *suffix = strrchr(unit, '.');
	auto_mem char *from_unit = suffix && suffix > unit && !strcmp(suffix, SERVICE_SUFFIX)
					   ? xstrndup(unit, suffix - unit)
					   : xstrdup(UNKNOWN_SERVICE);

	for (const struct profile_label *label = writer->common;
	     label < writer->common + writer->common_count; label++) {
		if (strcmp(label->key, OTLP_SERVICE_KEY) != 0)
			add_resource_attribute(&resource, label->key, label->text);
		else if (!*service)
			service = label->text;
	}
	add_resource_attribute(&resource, OTLP_SERVICE_KEY, *service ? service : from_unit);
	add_resource_attribute(&resource, "container.id", container);

	uint32_t id = intern_add(&writer->packed_resources, resource.items, resource.size);

	vector_resize(&writer->resources, writer->packed_resources.count);
	return id;
}

/* The conventions' key for one of ours; NULL for those that go elsewhere. */
static const char *attribute_key(const char *key, bool has_link)
{
	static const char *const renamed[][2] = {
		{ LABEL_PID, "process.pid" },
		{ LABEL_TID, "thread.id" },
		{ LABEL_CPU, "cpu.logical_number" },
		{ LABEL_COMM, "thread.name" },
		{ LABEL_CGROUP, "process.linux.cgroup" },
		{ LABEL_CMDLINE, "process.command_line" },
		{ LABEL_CONTAINER, NULL },
		{ LABEL_SERVICE, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++) {
		if (!strcmp(key, renamed[i][0]))
			return renamed[i][1];
	}
	return has_link && (!strcmp(key, LABEL_TRACE_ID) || !strcmp(key, LABEL_SPAN_ID)) ? NULL
											 : key;
}

static const struct sample_origin *origin_of(struct otlp_writer *writer, uint32_t set)
{
	const struct profile *profile = writer->profile;
	struct sample_origin *origin = &writer->origins[set];

	if (take_leaving(origin->is_known, true))
		return origin;

	auto_intern struct intern keys = { 0 };

	origin->resource = resource_of(writer, label_text(profile, set, LABEL_SERVICE),
				       label_text(profile, set, LABEL_UNIT),
				       label_text(profile, set, LABEL_CONTAINER));
	origin->link = otlp_link(&writer->dictionary, label_text(profile, set, LABEL_TRACE_ID),
				 label_text(profile, set, LABEL_SPAN_ID));
	origin->first_attribute = writer->attributes.size;
	for (uint32_t i = 0; i < profile->label_sets[set].count; i++) {
		struct profile_label label = *label_at(profile, set, i);

		/* No key may come twice. */
		label.key = attribute_key(label.key, origin->link);
		if (!label.key || intern_add_string(&keys, label.key) < origin->attribute_count)
			continue;
		vector_push(&writer->attributes, otlp_attribute(&writer->dictionary, &label));
		origin->attribute_count++;
	}
	return origin;
}

static void add_sample(struct otlp_writer *writer, const struct sample_origin *origin,
		       uint32_t stack, uint64_t sum)
{
	Otlp__Profile part = OTLP__PROFILE__INIT;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	int64_t value = MIN(sum, INT64_MAX);

	sample.stack = stack;
	sample.n_attributes = origin->attribute_count;
	sample.attributes =
		origin->attribute_count ? writer->attributes.items + origin->first_attribute : NULL;
	sample.link = origin->link;
	sample.n_values = 1;
	sample.values = &value;
	part.sample = &sample;
	append_message(&writer->resources.items[origin->resource].samples, &part);
}

/* Servers know CPU time as samples with a period, and blocked time as having none. */
static bool is_counted(const struct profile_event *event)
{
	return event->info.desc.kind == EVENT_CPU_TIME && !*event->info.desc.label &&
	       event->reported;
}

static void finish_profile(struct otlp_writer *writer, const struct profile_event *event,
			   struct resource *resource)
{
	auto_mem char *type = pprof_server_type(&event->info.desc);
	Otlp__ValueType weight = OTLP__VALUE_TYPE__INIT, count = OTLP__VALUE_TYPE__INIT;
	Otlp__Profile head = OTLP__PROFILE__INIT;
	packed_message bytes = take_leaving(resource->samples, (packed_message){ 0 });
	XXH128_hash_t id = XXH3_128bits_withSeed(bytes.items, bytes.size,
						 writer->profile->start_time_ns +
							 XXH3_64bits(type, strlen(type)) +
							 (resource - writer->resources.items));

	weight.type = otlp_string(&writer->dictionary, type);
	weight.unit = otlp_string(&writer->dictionary, event->info.unit);
	head.sample_type = head.period_type = &weight;
	if (is_counted(event)) {
		count.type = otlp_string(&writer->dictionary, "samples");
		count.unit = otlp_string(&writer->dictionary, "count");
		head.sample_type = &count;
		head.period = event->weight / event->reported;
	} else if (event->info.desc.kind == EVENT_OFF_CPU_TIME) {
		head.period_type = NULL;
	}
	head.time_unix_nano = writer->profile->start_time_ns;
	head.duration_nano = writer->profile->duration_ns;
	/* From the content, so a request that is sent again has the same. */
	head.profile_id = (ProtobufCBinaryData){ sizeof(id), (uint8_t *)&id };
	append_message(&bytes, &head);
	vector_push(&resource->profiles, (ProtobufCBinaryData){ bytes.size, bytes.items });
}

static void add_event(struct otlp_writer *writer, const struct profile_event *event)
{
	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];

		add_sample(writer, origin_of(writer, sample->labels),
			   otlp_stack(&writer->dictionary, sample->stack),
			   is_counted(event) ? sample->count : sample->weight);
	}
	for (size_t i = 0; i < event->loss_count; i++) {
		auto_mem char *name = xasprintf(LOST_PREFIX "%s]", event->losses[i].reason);
		uint64_t mean =
			is_counted(event) || !event->reported ? 1 : event->weight / event->reported;
		uint64_t sum;

		if (__builtin_mul_overflow(event->losses[i].count, mean, &sum))
			sum = INT64_MAX;
		add_sample(writer,
			   &(struct sample_origin){ .resource = resource_of(writer, "", "", "") },
			   otlp_marker_stack(&writer->dictionary, name), sum);
	}
	vector_for_each(resource, &writer->resources) {
		if (resource->samples.size)
			finish_profile(writer, event, resource);
	}
}

/* Frees what the resource holds. */
static void append_resource(struct otlp_writer *writer, uint32_t id, packed_message *request)
{
	struct resource *resource = &writer->resources.items[id];
	auto_vector packed_message bytes = { 0 };
	Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__ScopeProfiles profiles = OTLP__SCOPE_PROFILES__INIT;
	Otlp__Request part = OTLP__REQUEST__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	scope.name = "bpfprof";
	scope.version = BPFPROF_VERSION;
	profiles.scope = &scope;
	profiles.n_profiles = resource->profiles.size;
	profiles.profiles = resource->profiles.items;
	message.scope_profiles = &profiles;
	message.resource.data =
		(uint8_t *)intern_key(&writer->packed_resources, id, &message.resource.len);
	append_message(&bytes, &message);
	part.n_resource_profiles = 1;
	part.resource_profiles = &(ProtobufCBinaryData){ bytes.size, bytes.items };
	append_message(request, &part);
	vector_for_each(profile, &resource->profiles)
		free(profile->data);
	vector_deinit(&resource->profiles);
}

packed_message otlp_encode(const struct profile *profile, const struct profile_event *events,
			   size_t event_count, const struct profile_label *attributes,
			   size_t attribute_count)
{
	auto_mem struct sample_origin *origins =
		xcalloc(profile->label_set_count + 1UL, sizeof(*origins));
	struct otlp_writer writer = { .profile = profile,
				      .common = attributes,
				      .common_count = attribute_count,
				      .origins = origins };
	packed_message request = { 0 };

	otlp_dictionary_init(&writer.dictionary, profile);
	for (size_t i = 0; i < event_count; i++)
		add_event(&writer, &events[i]);
	for (uint32_t id = 0; id < writer.resources.size; id++)
		append_resource(&writer, id, &request);
	otlp_dictionary_append(&writer.dictionary, &request);
	otlp_dictionary_deinit(&writer.dictionary);
	vector_deinit(&writer.attributes);
	intern_deinit(&writer.packed_resources);
	vector_deinit(&writer.resources);
	return request;
}
