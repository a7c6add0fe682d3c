/*
 * Protobuf messages that follow one another read as one, so the file is written as many small
 * Profiles and is never held whole. Ids count from 1 without gaps, which Parca insists on.
 */
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/gzip_stream.h"
#include "base/intern.h"
#include "base/search.h"
#include "pprof.pb-c.h"
#include "profile/labels.h"
#include "profile/pprof_notes.h"
#include "profile/save.h"
#include "profile/stacks.h"

#define RANGE_ALIGNMENT 0x1000ULL
#define MAX_LABEL_SIZE 48 /* four tags and four varints */

/* The addresses that a mapping's frames get. */
struct address_range {
	bool used;
	uint32_t id;
	uint64_t lowest, highest; /* of the model's addresses */
	uint64_t start;
};

struct packed_label {
	uint8_t size, bytes[MAX_LABEL_SIZE];
};

struct pprof_writer {
	const struct profile *profile;
	const struct profile_event *events;
	uint32_t event_count;
	FILE *out;
	VECTOR(uint8_t) packed_part, packed_sample;
	VECTOR(uint64_t) location_ids, slices;
	struct packed_label *labels; /* as in the profile; each is packed when it is first used */
	VECTOR(ProtobufCBinaryData) sample_labels;
	int64_t *values;       /* a count and a weight for each event */
	struct intern strings; /* those that recur */
	VECTOR(int64_t) string_ids;
	int64_t string_count;
	json_t *notes;
	bool is_for_server, is_signed;
	uint32_t *location_of_frame, *function_ids; /* 0: it is left out */
	uint32_t location_count, function_count;
	struct address_range *ranges;
};

static void emit(struct pprof_writer *writer, const Pprof__Profile *part)
{
	vector_reserve(&writer->packed_part, pprof__profile__get_packed_size(part));
	fwrite_unlocked(writer->packed_part.items, 1,
			pprof__profile__pack(part, writer->packed_part.items), writer->out);
}

/* Adds one item to a repeated field of the Profile. */
#define EMIT_ONE(writer, field, item)                        \
	do {                                                 \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		typeof(*part_.field) item_ = (item);         \
		part_.n_##field = 1;                         \
		part_.field = &item_;                        \
		emit(writer, &part_);                        \
	} while (0)

/* For the names of functions, which are most of the text and seldom recur, so are not held. */
static int64_t write_string(struct pprof_writer *writer, const char *text)
{
	EMIT_ONE(writer, string_table, (char *)text);
	return writer->string_count++;
}

static int64_t string_id(struct pprof_writer *writer, const char *text)
{
	uint32_t id = intern_add_string(&writer->strings, text);

	if (id == writer->string_ids.size)
		vector_push(&writer->string_ids, write_string(writer, text));
	return writer->string_ids.items[id];
}

char *pprof_server_type(const struct event_desc *desc)
{
	if (desc->kind == EVENT_CPU_TIME && !*desc->label)
		return xstrdup("cpu");

	auto_mem char *name = *desc->label || !*desc->pmu
				      ? xstrdup(*desc->label ? desc->label : desc->base)
				      : xasprintf("%s/%s/", desc->pmu, desc->base);
	char *type =
		xasprintf("%s%.*s", isalpha((unsigned char)*name) ? "" : "event_", NAME_MAX, name);

	for (char *at = type; *at; at++)
		*at = isascii(*at) && isalnum(*at) ? *at : '_';
	return type;
}

/* Servers know CPU time as "cpu". pprof picks a type by its name, so no two may share one. */
static char *type_of_event(const struct pprof_writer *writer, uint32_t index)
{
	const char *name = writer->events[index].info.name;
	bool is_clock = writer->events[index].info.desc.kind == EVENT_CPU_TIME;
	uint32_t id;

	if (writer->is_for_server)
		return pprof_server_type(&writer->events[index].info.desc);
	if (is_clock && !intern_find(&writer->strings, "cpu", sizeof("cpu"), &id))
		return xstrdup("cpu");
	if (intern_find(&writer->strings, name, strlen(name) + 1, &id))
		return xasprintf("%s#%u", name, index + 1);
	return xstrdup(name);
}

static void write_head(struct pprof_writer *writer)
{
	Pprof__Profile head = PPROF__PROFILE__INIT;
	Pprof__ValueType period_type;

	for (uint32_t i = 0; i < writer->event_count; i++) {
		const struct profile_event *event = &writer->events[i];
		Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT;
		auto_mem char *type = type_of_event(writer, i);
		auto_mem char *count_type =
			i ? xasprintf("%s_" COUNT_TYPE, type) : xstrdup(COUNT_TYPE);

		count.type = string_id(writer, count_type);
		count.unit = string_id(writer, "count");
		weight.type = string_id(writer, type);
		weight.unit = string_id(writer, event->info.unit);
		EMIT_ONE(writer, sample_type, &count);
		EMIT_ONE(writer, sample_type, &weight);
		notes_add_event(writer->notes, event);
		if (i)
			continue;
		period_type = weight;
		head.period_type = &period_type;
		head.period = event->reported ? event->weight / event->reported : 0;
		head.default_sample_type = weight.type;
	}
	/* Only now, since a type takes another name if its own is among the strings. */
	if (writer->event_count && *writer->events->info.period.type) {
		const struct stated_period *period = &writer->events->info.period;

		period_type.type = string_id(writer, period->type);
		period_type.unit = string_id(writer, period->unit);
		head.period = period->value;
	}
	head.time_nanos = writer->profile->start_time_ns;
	head.duration_nanos = writer->profile->duration_ns;
	emit(writer, &head);
}

/* To the next sample. `packed` must last until that is written. */
static void add_label(struct pprof_writer *writer, const struct profile_label *label,
		      struct packed_label *packed)
{
	if (!packed->size) {
		Pprof__Label message = PPROF__LABEL__INIT;

		message.key = string_id(writer, label->key);
		if (label->text) {
			message.str = string_id(writer, label->text);
		} else {
			message.num = label->number;
			message.num_unit = string_id(writer, label->unit);
		}
		packed->size = pprof__label__pack(&message, packed->bytes);
	}
	vector_push(&writer->sample_labels, (ProtobufCBinaryData){ packed->size, packed->bytes });
}

/* To the next sample. */
static void add_slices(struct pprof_writer *writer, const struct profile_event *event,
		       uint32_t sample)
{
	uint32_t previous = 0;

	for (size_t i =
		     partition_point(at, 0, event->slice_count, event->slices[at].sample < sample);
	     i < event->slice_count && event->slices[i].sample == sample; i++) {
		const struct profile_slice *slice = &event->slices[i];

		vector_push(&writer->slices, slice->first - take_leaving(previous, slice->first));
		vector_push(&writer->slices, slice->length);
		vector_push(&writer->slices, slice->count);
		vector_push(&writer->slices, slice->weight);
	}
}

/* Its stack is in `location_ids`, and its labels are in `sample_labels`. */
static void write_sample(struct pprof_writer *writer, uint32_t event, uint64_t count,
			 uint64_t weight)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t *pair = writer->values + 2 * event;
	struct packed_label empty = { 0 };

	/* pprof drops a zero that has no unit. */
	if (!count && !weight)
		add_label(writer,
			  &(struct profile_label){ EMPTY_LABEL, .number = event,
						   .unit = LABEL_ID_UNIT },
			  &empty);
	pair[0] = writer->is_signed ? count : MIN(count, INT64_MAX);
	pair[1] = writer->is_signed ? weight : MIN(weight, INT64_MAX);
	sample.n_location_id = writer->location_ids.size;
	sample.location_id = writer->location_ids.items;
	sample.n_value = 2 * writer->event_count;
	sample.value = writer->values;
	sample.n_label = writer->sample_labels.size;
	sample.label = writer->sample_labels.items;
	sample.n_slices = take_leaving(writer->slices.size, 0);
	sample.slices = writer->slices.items;
	vector_reserve(&writer->packed_sample, pprof__sample__get_packed_size(&sample));

	ProtobufCBinaryData packed = { pprof__sample__pack(&sample, writer->packed_sample.items),
				       writer->packed_sample.items };

	EMIT_ONE(writer, sample, packed);
	pair[0] = pair[1] = 0;
	writer->sample_labels.size = 0;
}

/* Neighbours in the tree share their callers, so in this order they compress well and quickly. */
static void write_samples(struct pprof_writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct profile_event *event = &writer->events[index];
	auto_mem uint32_t *order = samples_in_file_order(profile, writer->events, index);

	for (size_t i = 0; i < event->sample_count && !ferror(writer->out); i++) {
		const struct profile_sample *sample = &event->samples[order[i]];
		const struct profile_label_set *set = &profile->label_sets[sample->labels];

		for (uint32_t l = 0; l < set->count; l++)
			add_label(writer, &profile->labels[set->labels[l]],
				  &writer->labels[set->labels[l]]);
		writer->location_ids.size = 0;
		for_each_node(node, profile, sample->stack)
			vector_push(&writer->location_ids, writer->location_of_frame[node->value]);
		add_slices(writer, event, order[i]);
		write_sample(writer, index, sample->count, sample->weight);
	}
}

static void write_function(struct pprof_writer *writer, uint64_t id,
			   const struct profile_function *function)
{
	Pprof__Function message = PPROF__FUNCTION__INIT;

	message.id = id;
	message.name = write_string(writer, function->name);
	message.system_name = strcmp(function->raw_name, function->name)
				      ? write_string(writer, function->raw_name)
				      : message.name;
	message.filename = string_id(writer, function->file);
	message.start_line = function->start_line;
	EMIT_ONE(writer, function, &message);
}

static void write_location(struct pprof_writer *writer, uint64_t id, uint64_t mapping_id,
			   uint64_t address, const struct profile_line *lines, uint32_t line_count)
{
	auto_mem Pprof__Line *messages = xcalloc(line_count, sizeof(*messages));
	auto_mem Pprof__Line **pointers = xcalloc(line_count, sizeof(*pointers));
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (uint32_t i = 0; i < line_count; i++) {
		pprof__line__init(&messages[i]);
		messages[i].function_id = writer->function_ids[lines[i].function];
		messages[i].discriminator = lines[i].discriminator;
		messages[i].line = lines[i].line;
		pointers[i] = &messages[i];
	}
	location.id = id;
	location.mapping_id = mapping_id;
	location.address = address;
	location.n_line = line_count;
	location.line = pointers;
	EMIT_ONE(writer, location, &location);
}

/* A lost sample is given the mean weight, so that other tools show how much is missing. */
static void write_loss(struct pprof_writer *writer, uint32_t index, const struct reason_count *loss)
{
	const struct profile_event *event = &writer->events[index];
	auto_mem char *name = xasprintf(LOST_PREFIX "%s]", loss->reason);
	struct profile_line line = { .function = writer->profile->function_count };
	uint64_t location_id = ++writer->location_count, weight;
	struct packed_label reason = { 0 };

	if (__builtin_mul_overflow(loss->count,
				   event->reported ? event->weight / event->reported : 1, &weight))
		weight = INT64_MAX;
	writer->function_ids[line.function] = ++writer->function_count;
	write_function(writer, writer->function_count,
		       &(struct profile_function){ .name = name, .raw_name = name, .file = "" });
	write_location(writer, location_id, 0, 0, &line, 1);
	vector_resize(&writer->location_ids, 1);
	writer->location_ids.items[0] = location_id;
	add_label(writer,
		  &(struct profile_label){ .key = LOST_LABEL,
					   .text = *loss->reason ? loss->reason : "unknown" },
		  &reason);
	write_sample(writer, index, loss->count, weight);
}

static void number_code(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	auto_mem bool *nodes_used = xcalloc(profile->node_count + 1UL, sizeof(bool));
	bool keeps_all = !writer->is_for_server;

	for (size_t i = 0; !keeps_all && i < writer->events->sample_count; i++) {
		for (uint32_t node = writer->events->samples[i].stack;
		     node != NO_NODE && !take_leaving(nodes_used[node], true);
		     node = profile->nodes[node].parent)
			writer->location_of_frame[profile->nodes[node].value] = true;
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (!keeps_all && !writer->location_of_frame[i])
			continue;
		writer->location_of_frame[i] = ++writer->location_count;
		for (uint32_t l = 0; l < profile->frames[i].line_count; l++)
			writer->function_ids[profile->frames[i].lines[l].function] = true;
	}
	for (uint32_t i = 0; i < profile->function_count; i++) {
		if (keeps_all || writer->function_ids[i])
			writer->function_ids[i] = ++writer->function_count;
	}
}

static void measure_ranges(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[i];
		struct address_range *range = &writer->ranges[frame->mapping];

		if (!writer->location_of_frame[i])
			continue;
		range->lowest = range->used ? MIN(range->lowest, frame->address) : frame->address;
		range->lowest &= -RANGE_ALIGNMENT;
		range->highest = MAX(range->highest, frame->address);
		range->used = true;
	}
}

/*
 * pprof finds a file's instructions only if the range starts with its segment of code. A program
 * gets the addresses that it was linked at, if they are free. Returns the end of the range.
 */
static uint64_t place_range(struct address_range *range, const struct code_segment *code,
			    uint64_t first_free)
{
	range->start = first_free;
	if (code->size && code->size <= UINT32_MAX && code->offset <= UINT32_MAX &&
	    code->offset <= (range->lowest | (RANGE_ALIGNMENT - 1))) {
		range->lowest = MIN(code->offset, range->lowest);
		range->highest = MAX(range->highest, code->offset + code->size - 1);
		if (code->address <= UINT32_MAX)
			range->start = MAX(first_free, code->address);
	}
	return range->start + ((range->highest - range->lowest) | (RANGE_ALIGNMENT - 1)) + 1;
}

static uint64_t write_mapping(struct pprof_writer *writer, uint32_t index, uint32_t id,
			      uint64_t first_free)
{
	const struct profile_mapping *mapping = &writer->profile->mappings[index];
	struct address_range *range = &writer->ranges[index];
	Pprof__Mapping message = PPROF__MAPPING__INIT;

	message.id = range->id = id;
	message.memory_limit = place_range(range, &mapping->code, first_free);
	message.memory_start = range->start;
	message.file_offset = range->lowest;
	message.filename = string_id(writer, mapping->path);
	message.build_id = string_id(writer, mapping->build_id);
	/* Else pprof would name the frames again, from whatever file has that path by then. */
	message.has_functions = message.has_filenames = message.has_line_numbers =
		message.has_inline_frames = true;
	EMIT_ONE(writer, mapping, &message);
	notes_add_mapping(writer->notes, range->start, mapping);
	/* pprof joins ranges that touch. */
	return message.memory_limit + RANGE_ALIGNMENT;
}

/* Readers take the first for the main program. */
static void write_mappings(struct pprof_writer *writer)
{
	uint32_t program =
		writer->event_count ? main_program_of(writer->profile, writer->events) : NO_MAPPING;
	uint64_t first_free = RANGE_ALIGNMENT;
	uint32_t count = 0;

	measure_ranges(writer);
	if (program != NO_MAPPING && writer->ranges[program].used)
		first_free = write_mapping(writer, program, ++count, first_free);
	for (uint32_t i = 0; i < writer->profile->mapping_count; i++) {
		if (writer->ranges[i].used && i != program)
			first_free = write_mapping(writer, i, ++count, first_free);
	}
}

static void write_code(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;

	write_mappings(writer);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[i];
		const struct address_range *range = &writer->ranges[frame->mapping];

		if (writer->location_of_frame[i])
			write_location(writer, writer->location_of_frame[i], range->id,
				       frame->address - range->lowest + range->start, frame->lines,
				       frame->line_count);
	}
	for (uint32_t i = 0; i < profile->function_count; i++) {
		if (writer->function_ids[i])
			write_function(writer, writer->function_ids[i], &profile->functions[i]);
	}
}

static void write_all(struct pprof_writer *writer)
{
	string_id(writer, "");
	write_head(writer);
	number_code(writer);
	for (uint32_t e = 0; e < writer->event_count; e++)
		write_samples(writer, e);
	write_code(writer);
	for (uint32_t e = 0; e < writer->event_count; e++) {
		for (size_t i = 0; i < writer->events[e].loss_count; i++)
			write_loss(writer, e, &writer->events[e].losses[i]);
	}

	auto_mem char *comment = notes_to_comment(writer->notes);

	EMIT_ONE(writer, comment, string_id(writer, comment));
}

static void write_profile(const struct profile *profile, const struct profile_event *only_event,
			  bool is_signed, FILE *out)
{
	auto_mem int64_t *values = xcalloc(profile->event_count + 1UL, 2 * sizeof(*values));
	auto_mem uint32_t *location_of_frame = xcalloc(profile->frame_count, sizeof(uint32_t));
	/* One more, for the function that stands for a loss. */
	auto_mem uint32_t *function_ids = xcalloc(profile->function_count + 1UL, sizeof(uint32_t));
	auto_mem struct address_range *ranges = xcalloc(profile->mapping_count, sizeof(*ranges));
	auto_mem struct packed_label *labels = xcalloc(profile->label_count, sizeof(*labels));
	auto_fclose FILE *gzip = gzip_stream_open(out);
	json_auto_t *notes = notes_new(profile);
	struct pprof_writer writer = {
		.profile = profile,
		.events = only_event ?: profile->events,
		.event_count = only_event ? 1 : profile->event_count,
		.out = gzip,
		.values = values,
		.labels = labels,
		.notes = notes,
		.is_for_server = only_event,
		.is_signed = is_signed,
		.location_of_frame = location_of_frame,
		.function_ids = function_ids,
		.ranges = ranges,
	};

	write_all(&writer);
	vector_deinit(&writer.packed_part);
	vector_deinit(&writer.packed_sample);
	vector_deinit(&writer.location_ids);
	vector_deinit(&writer.slices);
	vector_deinit(&writer.sample_labels);
	intern_deinit(&writer.strings);
	vector_deinit(&writer.string_ids);
}

void profile_write_pprof(const struct profile *profile, const struct profile_event *only_event,
			 FILE *out)
{
	write_profile(profile, only_event, false, out);
}

void profile_write_signed_pprof(const struct profile *profile, const struct profile_event *event,
				FILE *out)
{
	write_profile(profile, event, true, out);
}
