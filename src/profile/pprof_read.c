/* pprof files, ours and other tools': their events, samples and labels. */
#include <obstack.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/alloc.h"
#include "profile/labels.h"
#include "profile/pprof_notes.h"
#include "profile/pprof_tables.h"
#include "profile/readers.h"

#define obstack_chunk_alloc xmalloc
#define obstack_chunk_free free

#define MAX_SAMPLE_TYPES 256
#define NO_COLUMN SIZE_MAX
#define ARENA_CHUNK_SIZE (256 << 10)

/* Memory for protobuf-c, released all at once. Two bytes of a file can ask it for a hundred. */
struct arena {
	ProtobufCAllocator allocator;
	struct obstack stack;
	int64_t budget;
};

/* An event, and the columns of each sample's values that belong to it. */
struct column_pair {
	struct profile_event_info info;
	size_t count_column, weight_column;
	uint64_t reported, weight, lost;
	uint32_t decrease; /* the event that takes its negative values, or 0 */
};

/* What one set of labels says. */
struct labelling {
	uint32_t labels;
	int32_t empty_in_event; /* whom a sample of zeros belongs to */
	const char *lost;	/* the reason, if the sample stands for lost ones */
};

struct pprof_reader {
	struct arena arena;
	struct pprof_tables tables;
	json_t *notes;
	size_t notes_found;
	VECTOR(struct column_pair) events;
	size_t column_event_count; /* those after them are decreases */
	bool is_difference;
	struct intern label_sets, loss_reasons;
	VECTOR(struct labelling) labellings;
	VECTOR(char) label_key;
	VECTOR(struct profile_label) labels;
	VECTOR(uint32_t) frames;
	VECTOR(char *) names;
};

/* glibc's obstack aligns a pointer by adding it to NULL. */
__attribute__((no_sanitize("pointer-overflow"))) static void *stack_alloc(struct obstack *stack,
									  size_t size)
{
	return obstack_alloc(stack, size);
}

static void *arena_alloc(void *context, size_t size)
{
	struct arena *arena = context;

	arena->budget -= size;
	return arena->budget < 0 || size > INT32_MAX / 2 ? NULL : stack_alloc(&arena->stack, size);
}

static void arena_keep(void *context __attribute__((unused)), void *memory __attribute__((unused)))
{
}

static struct pprof_reader *pprof_reader_new(size_t file_size)
{
	struct pprof_reader *reader = xcalloc(1, sizeof(*reader));

	reader->arena.allocator = (ProtobufCAllocator){ arena_alloc, arena_keep, &reader->arena };
	reader->arena.budget = MIN(32 * file_size + (16 << 20), 4ULL << 30);
	obstack_begin(&reader->arena.stack, ARENA_CHUNK_SIZE);
	reader->tables.builder = profile_builder_new();
	reader->tables.text_budget = 64 * file_size + (64 << 20);
	return reader;
}

static void pprof_reader_free(struct pprof_reader *reader)
{
	obstack_free(&reader->arena.stack, NULL);
	profile_builder_free(reader->tables.builder);
	pprof_tables_deinit(&reader->tables);
	json_decref(reader->notes);
	vector_deinit(&reader->events);
	intern_deinit(&reader->label_sets);
	intern_deinit(&reader->loss_reasons);
	vector_deinit(&reader->labellings);
	vector_deinit(&reader->label_key);
	vector_deinit(&reader->labels);
	vector_deinit(&reader->frames);
	vector_for_each(name, &reader->names)
		free(*name);
	vector_deinit(&reader->names);
	free(reader);
}
DEFINE_AUTO_FREE(pprof_reader)

static int read_notes(struct pprof_reader *reader, struct error *err)
{
	const Pprof__Profile *file = reader->tables.file;

	for (size_t i = 0; i < file->n_comment; i++) {
		json_auto_t *notes = NULL;
		const char *comment;

		if (pprof_string(&reader->tables, file->comment[i], &comment, err) < 0 ||
		    notes_from_comment(comment, &notes, err) < 0)
			return -1;
		if (notes && !reader->notes_found++)
			reader->notes = take(notes);
	}
	/* Several mean that pprof has merged files, whose mappings may have had the same starts. */
	reader->tables.notes = reader->notes_found == 1 ? reader->notes : NULL;
	return 0;
}

static bool counts_samples(const struct profile_event_info *info)
{
	const char *last_word = strrchr(info->name, '_');

	return !strcmp(info->unit, "count") &&
	       !strcmp(last_word ? last_word + 1 : info->name, COUNT_TYPE);
}

static int read_type(struct pprof_reader *reader, size_t column, struct profile_event_info *info,
		     struct error *err)
{
	const Pprof__ValueType *type = reader->tables.file->sample_type[column];

	if (pprof_string(&reader->tables, type->type, &info->name, err) < 0)
		return -1;
	info->requested = info->name;
	return pprof_string(&reader->tables, type->unit, &info->unit, err);
}

static bool copy_if_fits(char *to, size_t size, const char *text)
{
	return !u8_check((const uint8_t *)text, strlen(text)) &&
	       (size_t)snprintf(to, size, "%s", text) < size;
}

static int read_period(struct pprof_reader *reader, struct stated_period *period, struct error *err)
{
	const Pprof__Profile *file = reader->tables.file;
	const char *type, *unit;

	if (!file->period_type)
		return 0;
	if (pprof_string(&reader->tables, file->period_type->type, &type, err) < 0 ||
	    pprof_string(&reader->tables, file->period_type->unit, &unit, err) < 0)
		return -1;
	period->value = file->period;
	if (!copy_if_fits(period->type, sizeof(period->type), type) ||
	    !copy_if_fits(period->unit, sizeof(period->unit), unit))
		*period = (struct stated_period){ 0 };
	return 0;
}

/* Each type is an event, but a count of samples goes with the type that follows it. */
static int read_events(struct pprof_reader *reader, struct error *err)
{
	const Pprof__Profile *file = reader->tables.file;
	size_t shown = NO_COLUMN;

	if (file->n_sample_type > MAX_SAMPLE_TYPES)
		return error_set(err, EFBIG, "it has more than the limit of %d sample types",
				 MAX_SAMPLE_TYPES);
	for (size_t column = 0; column < file->n_sample_type; column++) {
		struct column_pair event = { .info.has_stacks = true, .count_column = NO_COLUMN };

		if (read_type(reader, column, &event.info, err) < 0 ||
		    read_period(reader, &event.info.period, err) < 0)
			return -1;
		if (counts_samples(&event.info)) {
			event.count_column = column;
			if (column + 1 < file->n_sample_type &&
			    read_type(reader, ++column, &event.info, err) < 0)
				return -1;
		}
		event.weight_column = column;
		if (shown == NO_COLUMN &&
		    file->sample_type[column]->type == file->default_sample_type)
			shown = reader->events.size;
		vector_push(&reader->events, event);
	}

	/* We show the first event by default; pprof shows the one that is named, or else the last.
	 */
	struct column_pair *events = reader->events.items;

	shown = MIN(shown, reader->events.size - 1);

	struct column_pair first = events[shown];

	memmove(events + 1, events, shown * sizeof(*events));
	events[0] = first;
	reader->column_event_count = reader->events.size;
	vector_for_each(event, &reader->events)
		profile_builder_event(reader->tables.builder, &event->info);
	return 0;
}

static int read_label(struct pprof_reader *reader, ProtobufCBinaryData bytes,
		      struct labelling *labelling, struct error *err)
{
	const Pprof__Label *message =
		pprof__label__unpack(&reader->arena.allocator, bytes.len, bytes.data);
	struct profile_label label;

	if (!message)
		return refuse_corrupt(err, "a label does not decode");
	if (pprof_string(&reader->tables, message->key, &label.key, err) < 0 ||
	    pprof_string(&reader->tables, message->str, &label.text, err) < 0 ||
	    pprof_string(&reader->tables, message->num_unit, &label.unit, err) < 0)
		return -1;
	label.number = message->num;
	if (!*label.text)
		label.text = NULL;
	if (!strcmp(label.key, EMPTY_LABEL)) {
		labelling->empty_in_event = (uint64_t)label.number <= INT32_MAX ? label.number : -1;
		return 0;
	}
	reader->is_difference |= !strcmp(label.key, "pprof::base");
	if (label.text && !strcmp(label.key, LOST_LABEL))
		labelling->lost = label.text;
	if (reader->labels.size == MAX_LABELS)
		return error_set(err, EFBIG, "a sample has more than the limit of %d labels",
				 MAX_LABELS);
	vector_push(&reader->labels, label);
	return 0;
}

static int read_labels(struct pprof_reader *reader, const Pprof__Sample *sample,
		       struct labelling *ret, struct error *err)
{
	bool has_comm = false;
	size_t size = 1;

	/* Only a sample of one frame can stand for lost ones. */
	vector_reserve(&reader->label_key, size);
	reader->label_key.items[0] = sample->n_location_id == 1;
	for (size_t i = 0; i < sample->n_label; i++) {
		uint32_t length = sample->label[i].len;

		vector_reserve(&reader->label_key, size + sizeof(length) + length);
		memcpy(reader->label_key.items + size, &length, sizeof(length));
		if (length)
			memcpy(reader->label_key.items + size + sizeof(length),
			       sample->label[i].data, length);
		size += sizeof(length) + length;
	}

	uint32_t id = intern_add(&reader->label_sets, reader->label_key.items, size);

	if (id < reader->labellings.size) {
		*ret = reader->labellings.items[id];
		return 0;
	}
	*ret = (struct labelling){ .empty_in_event = -1 };
	reader->labels.size = 0;
	for (size_t i = 0; i < sample->n_label; i++) {
		if (read_label(reader, sample->label[i], ret, err) < 0)
			return -1;
	}
	vector_for_each(label, &reader->labels)
		has_comm |= label->text && !strcmp(label->key, LABEL_COMM);
	/* Another program may use that label for something else. */
	if (sample->n_location_id != 1 || has_comm)
		ret->lost = NULL;
	if (!ret->lost)
		ret->labels = profile_builder_labels(reader->tables.builder, reader->labels.items,
						     reader->labels.size);
	else if (strlen(ret->lost) > MAX_SAVED_REASONS ||
		 intern_add_string(&reader->loss_reasons, ret->lost) >= MAX_SAVED_REASONS)
		return error_set(err, EFBIG,
				 "its reasons for losses pass the limit of %d, in number or length",
				 MAX_SAVED_REASONS);
	vector_push(&reader->labellings, *ret);
	return 0;
}

static int add_sample(struct pprof_reader *reader, uint32_t event, struct profile_sample sample,
		      const Pprof__Sample *message, struct error *err)
{
	struct profile_builder *builder = reader->tables.builder;
	uint32_t index = profile_builder_add_sample(builder, event, &sample);
	uint64_t quantum_ns = profile_builder_slicing(builder).quantum_ns, first = 0;

	/* Another tool that writes the file again keeps the notes, and drops the slices. */
	if (!quantum_ns || (!message->n_slices && (sample.count || sample.weight))) {
		profile_builder_set_slicing(builder, (struct slicing){ 0 });
		return 0;
	}

	uint64_t limit = MIN(UINT32_MAX, MAX_SLICED_NS / quantum_ns);

	for (size_t i = 0; i + 4 <= message->n_slices; i += 4) {
		const uint64_t *words = message->slices + i;

		if (words[0] > limit - first || !words[1] || words[1] > limit - first - words[0] ||
		    words[2] > MIN(sample.count, UINT32_MAX) || words[3] > sample.weight)
			return refuse_corrupt(err, "a slice of time is out of range");
		first += words[0];
		sample.count -= words[2];
		sample.weight -= words[3];
		profile_builder_add_slice(
			builder, event,
			(struct profile_slice){ index, first, words[1], words[2], words[3] });
	}
	if (sample.count || sample.weight)
		return refuse_corrupt(err, "a sample's slices of time do not add up to it");
	return 0;
}

/* Go's delta profiles have negative values where memory was freed. A weight cannot, so it moves. */
static uint32_t decrease_of(struct pprof_reader *reader, uint32_t index)
{
	if (reader->events.items[index].decrease)
		return reader->events.items[index].decrease;

	struct column_pair decrease = { .info = reader->events.items[index].info,
					.count_column = reader->events.items[index].count_column };
	char *name = xasprintf("%.200s_decrease", decrease.info.name);

	vector_push(&reader->names, name);
	decrease.info.name = decrease.info.requested = name;
	vector_push(&reader->events, decrease);
	reader->events.items[index].decrease =
		profile_builder_event(reader->tables.builder, &decrease.info);
	return reader->events.items[index].decrease;
}

static int add_values(struct pprof_reader *reader, const Pprof__Sample *sample,
		      const struct labelling *labelling, uint32_t stack, struct error *err)
{
	const int64_t *values = sample->value;

	for (int32_t column = 0; column < (int32_t)reader->column_event_count; column++) {
		int32_t index = column;
		struct column_pair *event = &reader->events.items[index];
		int64_t count = event->count_column == NO_COLUMN ? 0 : values[event->count_column];
		int64_t weight = values[event->weight_column];
		bool fits;

		if (weight < 0 && weight > INT64_MIN && count <= 0 && count > INT64_MIN &&
		    !reader->is_difference && !reader->notes) {
			index = decrease_of(reader, index);
			event = &reader->events.items[index];
			count = -count;
			weight = -weight;
		}
		if (count < 0 || weight < 0)
			return error_set(
				err, ERANGE,
				"it has negative weights, as a difference of profiles does: give the two profiles to 'bpfprof diff'");
		if (!count && !weight && labelling->empty_in_event != index)
			continue;
		if (labelling->lost) {
			fits = add_within_limit(&event->lost, count);
			profile_builder_add_loss(reader->tables.builder, index, labelling->lost,
						 count);
		} else {
			fits = add_within_limit(&event->reported, count) &&
			       add_within_limit(&event->weight, weight);
			if (add_sample(reader, index,
				       (struct profile_sample){ labelling->labels, stack, count,
								weight },
				       sample, err) < 0)
				return -1;
		}
		if (!fits)
			return refuse_corrupt(err, "its weights add up to more than 2^63");
	}
	return 0;
}

static int read_sample(struct pprof_reader *reader, ProtobufCBinaryData bytes, struct error *err)
{
	const Pprof__Sample *sample =
		pprof__sample__unpack(&reader->arena.allocator, bytes.len, bytes.data);
	struct labelling labelling;
	uint32_t stack = 0;

	if (!sample)
		return refuse_corrupt(err, "a sample does not decode");
	if (sample->n_value != reader->tables.file->n_sample_type)
		return refuse_corrupt(err, "a sample has %zu values for %zu types", sample->n_value,
				      reader->tables.file->n_sample_type);
	if (read_labels(reader, sample, &labelling, err) < 0)
		return -1;
	if (!labelling.lost) {
		vector_reserve(&reader->frames, sample->n_location_id);
		if (pprof_stack(&reader->tables, sample, reader->frames.items, err) < 0)
			return -1;
		stack = profile_builder_stack(reader->tables.builder, reader->frames.items,
					      sample->n_location_id);
	}
	return add_values(reader, sample, &labelling, stack, err);
}

static int read_samples(struct pprof_reader *reader, struct error *err)
{
	const Pprof__Profile *file = reader->tables.file;
	struct obstack *stack = &reader->arena.stack;
	int64_t budget = reader->arena.budget;

	profile_builder_set_slicing(reader->tables.builder, notes_slicing(reader->tables.notes));
	for (size_t i = 0; i < file->n_sample; i++) {
		void *mark = stack_alloc(stack, 1);

		if (read_sample(reader, file->sample[i], err) < 0)
			return -1;
		obstack_free(stack, mark);
		reader->arena.budget = budget;
	}
	return 0;
}

static void finish_events(struct pprof_reader *reader)
{
	struct profile_builder *builder = reader->tables.builder;
	bool notes_fit = true;

	for (uint32_t i = 0; i < reader->events.size; i++) {
		struct column_pair *event = &reader->events.items[i];

		event->info.taken = event->reported + event->lost;
		event->info.counts_unknown =
			event->count_column == NO_COLUMN || (event->weight && !event->reported);
		profile_builder_update_event(builder, i, &event->info);
		notes_fit &=
			notes_fit_event(reader->tables.notes, i, event->reported, event->weight);
	}
	if (notes_fit)
		notes_restore(reader->tables.notes, reader->events.size,
			      &reader->events.items[0].info.period, builder);
	profile_builder_set_time(builder, MAX(reader->tables.file->time_nanos, 0),
				 MAX(reader->tables.file->duration_nanos, 0));
}

/* The type that another tool shows by default may have no samples, as when all was freed. */
static void show_samples_first(struct profile *profile)
{
	struct profile_event *events = (struct profile_event *)profile->events;

	for (uint32_t i = profile->event_count; !events[0].sample_count && --i;) {
		if (events[i].sample_count)
			events[0] = take_leaving(events[i], events[0]);
	}
}

int read_pprof(const uint8_t *bytes, size_t size, struct profile **ret, struct error *err)
{
	auto_free(pprof_reader) struct pprof_reader *reader = pprof_reader_new(size);
	const Pprof__Profile *file = pprof__profile__unpack(&reader->arena.allocator, size, bytes);

	if (reader->arena.budget < 0)
		return error_set(
			err, EFBIG,
			"decoding it needs more memory than the limit for a file of its size");
	if (!file || !file->n_string_table || *file->string_table[0] || !file->n_sample_type)
		return error_set(
			err, EBADMSG,
			"it is neither pprof nor folded stacks, or is cut short or corrupt: save a profile with '-o FILE.pb.gz'");
	reader->tables.file = file;
	if (read_notes(reader, err) < 0 || read_events(reader, err) < 0 ||
	    pprof_tables_read(&reader->tables, err) < 0 || read_samples(reader, err) < 0)
		return -1;
	finish_events(reader);
	*ret = profile_builder_finish(take(reader->tables.builder));
	if (!reader->notes)
		show_samples_first(*ret);
	return 0;
}
