#include "profile/builder.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/search.h"
#include "base/text.h"
#include "profile/builder_state.h"
#include "profile/cgroup_path.h"
#include "profile/fold.h"
#include "profile/labels.h"

#define UNKNOWN_CODE "[unknown]"
#define UNCOMPACTED_SLICES (1 << 18)

struct profile_builder *profile_builder_new(void)
{
	struct profile_builder *builder = xcalloc(1, sizeof(*builder));

	builder->mappings = INTERN_FIXED(struct mapping_key);
	builder->functions = INTERN_FIXED(struct function_key);
	builder->labels = INTERN_FIXED(struct label_key);
	return builder;
}

void profile_builder_free(struct profile_builder *builder)
{
	if (!builder)
		return;
	vector_for_each(event, &builder->events) {
		free(event->sample_slots);
		vector_deinit(&event->samples);
		vector_deinit(&event->slices);
		vector_deinit(&event->losses);
		vector_deinit(&event->walk_ends);
	}
	vector_deinit(&builder->events);
	vector_deinit(&builder->scratch);
	vector_deinit(&builder->segments);
	intern_deinit(&builder->strings);
	intern_deinit(&builder->mappings);
	intern_deinit(&builder->functions);
	intern_deinit(&builder->frames);
	prefix_tree_deinit(&builder->stacks);
	intern_deinit(&builder->labels);
	intern_deinit(&builder->label_sets);
	free(builder);
}

void profile_builder_set_time(struct profile_builder *builder, uint64_t start_time_ns,
			      uint64_t duration_ns)
{
	builder->start_time_ns = start_time_ns;
	builder->duration_ns = duration_ns;
}

void profile_builder_set_cpu_time(struct profile_builder *builder, struct profile_cpu_time cpu_time)
{
	builder->cpu_time = cpu_time;
}

static uint32_t add_string(struct profile_builder *builder, const char *text)
{
	auto_mem char *repaired = NULL;

	if (!text)
		text = "";
	else if (u8_check((const uint8_t *)text, strlen(text)))
		text = repaired = text_valid_utf8(text);
	return intern_add_string(&builder->strings, text);
}

uint32_t profile_builder_mapping(struct profile_builder *builder,
				 const struct profile_mapping *mapping)
{
	struct mapping_key key = { add_string(builder, mapping->path),
				   add_string(builder, mapping->build_id),
				   mapping->kind,
				   mapping->language,
				   mapping->size,
				   mapping->mtime_ns };
	uint32_t id = intern_add(&builder->mappings, &key, sizeof(key));

	if (id == builder->segments.size)
		vector_push(&builder->segments, mapping->code);
	else if (!builder->segments.items[id].size)
		builder->segments.items[id] = mapping->code;
	return id;
}

uint32_t profile_builder_function(struct profile_builder *builder,
				  const struct profile_function *function)
{
	struct function_key key = { add_string(builder, function->name),
				    add_string(builder, function->raw_name),
				    add_string(builder, function->file), function->start_line };

	return intern_add(&builder->functions, &key, sizeof(key));
}

static struct profile_line line_named(struct profile_builder *builder, const char *name)
{
	struct profile_function function = { .name = name, .raw_name = name };

	return (struct profile_line){ .function = profile_builder_function(builder, &function) };
}

uint32_t profile_builder_frame(struct profile_builder *builder, const struct profile_frame *frame)
{
	struct frame_key key = { frame->address, frame->address >> 32, frame->mapping };
	const struct profile_line *lines = frame->lines;
	size_t lines_size = frame->line_count * sizeof(*lines);
	struct profile_line unknown;

	if (!lines_size) {
		unknown = line_named(builder, UNKNOWN_CODE);
		lines = &unknown;
		lines_size = sizeof(unknown);
	}
	vector_reserve(&builder->scratch, (sizeof(key) + lines_size) / sizeof(uint32_t));
	memcpy(mempcpy(builder->scratch.items, &key, sizeof(key)), lines, lines_size);
	return intern_add(&builder->frames, builder->scratch.items, sizeof(key) + lines_size);
}

uint32_t profile_builder_plain_frame(struct profile_builder *builder,
				     const struct profile_mapping *mapping, uint64_t address,
				     const char *name)
{
	const char *file = name ? "" : basename(mapping->path);
	bool in_brackets = file[0] == '[' && file[strlen(file) - 1] == ']';
	auto_mem char *place =
		name ? NULL
		     : xasprintf("[%.*s+%#" PRIx64 "]", (int)strlen(file) - 2 * in_brackets,
				 file + in_brackets, address);
	struct profile_line line = line_named(builder, name ?: place);

	return profile_builder_frame(
		builder,
		&(struct profile_frame){ .address = address,
					 .mapping = profile_builder_mapping(builder, mapping),
					 .line_count = 1,
					 .lines = &line });
}

uint32_t profile_builder_marker(struct profile_builder *builder, const char *name)
{
	return profile_builder_plain_frame(
		builder, &(struct profile_mapping){ .kind = CODE_MARKER }, 0, name);
}

uint32_t profile_builder_node(struct profile_builder *builder, uint32_t parent, uint32_t frame)
{
	return prefix_tree_child(&builder->stacks, parent, frame);
}

uint32_t profile_builder_stack(struct profile_builder *builder, const uint32_t *leaf_first,
			       uint32_t depth)
{
	uint32_t node = NO_NODE;

	if (!depth)
		return profile_builder_node(builder, node,
					    profile_builder_marker(builder, UNKNOWN_CODE));
	while (depth--)
		node = prefix_tree_child(&builder->stacks, node, leaf_first[depth]);
	return node;
}

void profile_builder_adopt_stacks(struct profile_builder *builder, struct prefix_tree *tree)
{
	struct prefix_tree *stacks = &builder->stacks;

	assert(!stacks->nodes.size);
	prefix_tree_deinit(stacks);
	*stacks = take_leaving(*tree, (struct prefix_tree){ 0 });
	/* Its nodes may have been rewritten in place. */
	prefix_tree_drop_index(stacks);
	stacks->indexed = 0;
	for (uint32_t id = 0; id < stacks->nodes.size; id++)
		stacks->indexed += stacks->nodes.items[id].parent + 1 != id;
}

static const char *key_of_label(const struct profile_builder *builder, uint32_t label)
{
	const struct label_key *key = intern_key(&builder->labels, label, NULL);

	return intern_string(&builder->strings, key->key);
}

/* Into `scratch`, which stays sorted. The values of one key keep their order. */
static void insert_label(struct profile_builder *builder, const struct profile_label *label)
{
	if (label->text && !*label->text)
		return;

	struct label_key key = { .number = label->text ? 0 : label->number,
				 .key = add_string(builder, label->key),
				 .text = label->text ? add_string(builder, label->text) : NO_TEXT,
				 .unit = add_string(builder, label->text ? NULL : label->unit) };
	uint32_t id = intern_add(&builder->labels, &key, sizeof(key));
	size_t at = partition_point(i, 0, builder->scratch.size,
				    strcmp(key_of_label(builder, builder->scratch.items[i]),
					   key_of_label(builder, id)) <= 0);

	vector_push(&builder->scratch, id);
	memmove(builder->scratch.items + at + 1, builder->scratch.items + at,
		(builder->scratch.size - 1 - at) * sizeof(id));
	builder->scratch.items[at] = id;
}

static const char *text_among(const struct profile_label *labels, size_t count, const char *key)
{
	while (count--) {
		if (labels[count].text && !strcmp(labels[count].key, key))
			return labels[count].text;
	}
	return NULL;
}

uint32_t profile_builder_labels(struct profile_builder *builder, const struct profile_label *labels,
				size_t count)
{
	static const struct {
		const char *key;
		char *(*of_cgroup)(const char *path);
	} derived[] = { { LABEL_UNIT, cgroup_path_unit },
			{ LABEL_CONTAINER, cgroup_path_container } };
	const char *cgroup = text_among(labels, count, LABEL_CGROUP);

	builder->scratch.size = 0;
	for (size_t i = 0; i < count; i++)
		insert_label(builder, &labels[i]);
	for (size_t i = 0; cgroup && i < ARRAY_SIZE(derived); i++) {
		auto_mem char *text = text_among(labels, count, derived[i].key)
					      ? NULL
					      : derived[i].of_cgroup(cgroup);

		if (text && builder->scratch.size < MAX_LABELS)
			insert_label(builder, &(struct profile_label){ .key = derived[i].key,
								       .text = text });
	}
	return intern_add(&builder->label_sets, builder->scratch.items,
			  builder->scratch.size * sizeof(*builder->scratch.items));
}

uint32_t profile_builder_task(struct profile_builder *builder, const struct profile_task *task)
{
	struct profile_label labels[] = {
		{ LABEL_PID, .number = task->pid, .unit = LABEL_ID_UNIT },
		{ LABEL_TID, .number = task->tid, .unit = LABEL_ID_UNIT },
		{ LABEL_CPU, .number = task->cpu, .unit = LABEL_ID_UNIT },
		{ LABEL_COMM, .text = task->comm },
		{ LABEL_CGROUP, .text = task->cgroup },
		{ LABEL_UNIT, .text = task->unit },
		{ LABEL_CONTAINER, .text = task->container },
	};
	size_t known = 0;

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		if (labels[i].unit ? labels[i].number != TASK_UNKNOWN : labels[i].text != NULL)
			labels[known++] = labels[i];
	}
	return profile_builder_labels(builder, labels, known);
}

uint32_t profile_builder_event(struct profile_builder *builder,
			       const struct profile_event_info *info)
{
	vector_push(&builder->events, (struct event_draft){ 0 });
	profile_builder_update_event(builder, builder->events.size - 1, info);
	return builder->events.size - 1;
}

void profile_builder_update_event(struct profile_builder *builder, uint32_t event,
				  const struct profile_event_info *info)
{
	struct event_draft *draft = &builder->events.items[event];

	auto_event_desc struct event_desc derived = { 0 };
	const struct event_desc *desc = &info->desc;
	const char *unit = info->unit ?: desc->base ? event_unit_name(desc->unit) : "";

	if (!desc->base) {
		derived = event_desc_from_names(info->name ?: "", info->requested ?: "",
						info->replaced);
		desc = &derived;
	}
	draft->info = *info;
	draft->info.desc = *desc;
	draft->info.desc.unit = event_unit_named(unit);
	draft->name = add_string(builder, info->name);
	draft->requested = add_string(builder, info->requested);
	draft->unit = add_string(builder, unit);
	draft->attributes = add_string(builder, info->attributes);
	draft->pmu = add_string(builder, desc->pmu);
	draft->base = add_string(builder, desc->base);
	draft->label = add_string(builder, desc->label);
}

/* The slot that holds the sample's labels and stack, or the empty one where they belong. */
static uint32_t *slot_of_sample(const struct event_draft *draft,
				const struct profile_sample *sample)
{
	for (size_t i = hash_number((uint64_t)sample->labels << 32 | sample->stack);; i++) {
		uint32_t *slot = &draft->sample_slots[i & (draft->slot_count - 1)];

		if (!*slot || (draft->samples.items[*slot - 1].stack == sample->stack &&
			       draft->samples.items[*slot - 1].labels == sample->labels))
			return slot;
	}
}

uint32_t profile_builder_add_sample(struct profile_builder *builder, uint32_t event,
				    const struct profile_sample *sample)
{
	struct event_draft *draft = &builder->events.items[event];

	if (draft->samples.size >= draft->slot_count / 2) {
		free(draft->sample_slots);
		draft->slot_count = 2 * draft->slot_count ?: 16;
		draft->sample_slots = xcalloc(draft->slot_count, sizeof(*draft->sample_slots));
		for (size_t i = 0; i < draft->samples.size; i++)
			*slot_of_sample(draft, &draft->samples.items[i]) = i + 1;
	}

	uint32_t *slot = slot_of_sample(draft, sample);

	if (!*slot) {
		vector_push(&draft->samples, *sample);
		*slot = draft->samples.size;
	} else {
		draft->samples.items[*slot - 1].count += sample->count;
		draft->samples.items[*slot - 1].weight += sample->weight;
	}
	return *slot - 1;
}

void profile_builder_set_slicing(struct profile_builder *builder, struct slicing slicing)
{
	builder->slicing = slicing;
	for (size_t i = 0; i < builder->events.size && !slicing.quantum_ns; i++)
		vector_deinit(&builder->events.items[i].slices);
}

struct slicing profile_builder_slicing(const struct profile_builder *builder)
{
	return builder->slicing;
}

void profile_builder_add_slice(struct profile_builder *builder, uint32_t event,
			       struct profile_slice slice)
{
	struct event_draft *draft = &builder->events.items[event];

	if (!builder->slicing.quantum_ns)
		return;
	if (draft->slices.size >= 4 * draft->compacted_slices + UNCOMPACTED_SLICES) {
		slices_compact(&draft->slices);
		draft->compacted_slices = draft->slices.size;
	}
	vector_push(&draft->slices, slice);
}

slice_list *profile_builder_slices(struct profile_builder *builder, uint32_t event)
{
	return &builder->events.items[event].slices;
}

void profile_builder_coarsen(struct profile_builder *builder, size_t slice_bytes)
{
	vector_for_each(event, &builder->events)
		slices_coarsen(
			&event->slices, &builder->slicing,
			MAX(slice_bytes / builder->events.size / sizeof(struct profile_slice),
			    LEAST_SLICES_PER_SUM * event->samples.size));
}

static void add_reason(reason_list *counts, uint32_t reason, uint64_t count)
{
	vector_for_each(known, counts) {
		if (known->reason == reason) {
			known->count += count;
			return;
		}
	}
	vector_push(counts, (struct reason_draft){ reason, count });
}

void profile_builder_forget_samples(struct profile_builder *builder, uint32_t event)
{
	struct event_draft *draft = &builder->events.items[event];

	free(take(draft->sample_slots));
	draft->slot_count = draft->samples.size = draft->slices.size = draft->compacted_slices = 0;
	draft->walk_ends.size = 0;
}

void profile_builder_add_loss(struct profile_builder *builder, uint32_t event, const char *reason,
			      uint64_t count)
{
	add_reason(&builder->events.items[event].losses, add_string(builder, reason), count);
}

void profile_builder_add_walk_end(struct profile_builder *builder, uint32_t event,
				  const char *reason, uint64_t count)
{
	add_reason(&builder->events.items[event].walk_ends, add_string(builder, reason), count);
}

size_t profile_builder_bytes(const struct profile_builder *builder)
{
	size_t bytes = intern_memory(&builder->strings) + intern_memory(&builder->mappings) +
		       intern_memory(&builder->functions) + intern_memory(&builder->frames) +
		       intern_memory(&builder->labels) + intern_memory(&builder->label_sets) +
		       prefix_tree_bytes(&builder->stacks);

	vector_for_each(event, &builder->events)
		bytes += event->slot_count * sizeof(*event->sample_slots) +
			 event->samples.size * sizeof(*event->samples.items) +
			 event->slices.size * sizeof(*event->slices.items);
	return bytes;
}
