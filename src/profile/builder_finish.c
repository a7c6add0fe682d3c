/* Turns a builder into a profile. The large tables change hands, and are not copied. */
#include <string.h>

#include "base/alloc.h"
#include "profile/builder_state.h"

/* A profile and the blocks that it points into. */
struct owned_profile {
	struct profile profile;
	VECTOR(void *) blocks;
};

static void *adopt(struct owned_profile *owner, void *block)
{
	vector_push(&owner->blocks, block);
	return block;
}

static void *new_array(struct owned_profile *owner, size_t count, size_t item_size)
{
	owner->profile.bytes += count * item_size;
	return adopt(owner, xcalloc(count, item_size));
}

static int compare_reasons(const void *a, const void *b)
{
	return strcmp(((const struct reason_count *)a)->reason,
		      ((const struct reason_count *)b)->reason);
}

/* Sorted, so that no report depends on the order in which reasons turned up. */
static struct reason_count *finish_reasons(struct owned_profile *owner,
					   const struct intern *strings, const reason_list *drafts)
{
	struct reason_count *counts = new_array(owner, drafts->size, sizeof(*counts));

	for (size_t i = 0; i < drafts->size; i++) {
		counts[i].reason = intern_string(strings, drafts->items[i].reason);
		counts[i].count = drafts->items[i].count;
	}
	qsort(counts, drafts->size, sizeof(*counts), compare_reasons);
	return counts;
}

static void finish_events(struct owned_profile *owner, struct profile_builder *builder)
{
	const struct intern *strings = &builder->strings;
	struct profile_event *event = new_array(owner, builder->events.size, sizeof(*event));

	owner->profile.events = event;
	owner->profile.event_count = builder->events.size;
	vector_for_each(draft, &builder->events) {
		event->info = draft->info;
		event->info.name = intern_string(strings, draft->name);
		event->info.requested = intern_string(strings, draft->requested);
		event->info.unit = intern_string(strings, draft->unit);
		event->info.attributes = intern_string(strings, draft->attributes);
		event->info.desc.pmu = intern_string(strings, draft->pmu);
		event->info.desc.base = intern_string(strings, draft->base);
		event->info.desc.label = intern_string(strings, draft->label);
		vector_for_each(sample, &draft->samples) {
			event->reported += sample->count;
			event->weight += sample->weight;
		}
		event->samples = adopt(owner, take(draft->samples.items));
		event->sample_count = draft->samples.size;
		owner->profile.bytes += event->sample_count * sizeof(*event->samples);
		slices_compact(&draft->slices);
		event->slices = adopt(owner, take(draft->slices.items));
		event->slice_count = draft->slices.size;
		owner->profile.bytes += event->slice_count * sizeof(*event->slices);
		event->losses = finish_reasons(owner, strings, &draft->losses);
		event->loss_count = draft->losses.size;
		event->walk_ends = finish_reasons(owner, strings, &draft->walk_ends);
		event->walk_end_count = draft->walk_ends.size;
		event++;
	}
}

static void adopt_keys(struct owned_profile *owner, struct intern *table)
{
	owner->profile.bytes += table->bytes.size;
	adopt(owner, take(table->bytes.items));
	intern_deinit(table);
}

static void finish_stacks(struct owned_profile *owner, struct prefix_tree *tree)
{
	owner->profile.bytes += prefix_tree_bytes(tree);
	owner->profile.node_count = tree->nodes.size;
	owner->profile.nodes = adopt(owner, take(tree->nodes.items));
}

static void finish_frames(struct owned_profile *owner, struct intern *table)
{
	struct profile_frame *frames = new_array(owner, table->count, sizeof(*frames));

	for (uint32_t i = 0; i < table->count; i++) {
		size_t size;
		const struct frame_key *key = intern_key(table, i, &size);

		frames[i] = (struct profile_frame){
			.address = (uint64_t)key->address_high << 32 | key->address_low,
			.mapping = key->mapping,
			.line_count = (size - sizeof(*key)) / sizeof(struct profile_line),
			.lines = (const struct profile_line *)(key + 1),
		};
	}
	owner->profile.frames = frames;
	owner->profile.frame_count = table->count;
	adopt_keys(owner, table);
}

static void finish_mappings(struct owned_profile *owner, const struct profile_builder *builder)
{
	const struct intern *table = &builder->mappings, *strings = &builder->strings;
	struct profile_mapping *mappings = new_array(owner, table->count, sizeof(*mappings));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct mapping_key *key = intern_key(table, i, NULL);

		mappings[i].path = intern_string(strings, key->path);
		mappings[i].build_id = intern_string(strings, key->build_id);
		mappings[i].kind = key->kind;
		mappings[i].language = key->language;
		mappings[i].size = key->size;
		mappings[i].mtime_ns = key->mtime_ns;
		mappings[i].code = builder->segments.items[i];
	}
	owner->profile.mappings = mappings;
	owner->profile.mapping_count = table->count;
}

static void finish_functions(struct owned_profile *owner, const struct intern *table,
			     const struct intern *strings)
{
	struct profile_function *functions = new_array(owner, table->count, sizeof(*functions));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct function_key *key = intern_key(table, i, NULL);

		functions[i].name = intern_string(strings, key->name);
		functions[i].raw_name = intern_string(strings, key->raw_name);
		functions[i].file = intern_string(strings, key->file);
		functions[i].start_line = key->start_line;
	}
	owner->profile.functions = functions;
	owner->profile.function_count = table->count;
}

static void finish_labels(struct owned_profile *owner, const struct intern *table,
			  const struct intern *strings)
{
	struct profile_label *labels = new_array(owner, table->count, sizeof(*labels));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct label_key *key = intern_key(table, i, NULL);

		labels[i].key = intern_string(strings, key->key);
		labels[i].text = key->text == NO_TEXT ? NULL : intern_string(strings, key->text);
		labels[i].number = key->number;
		labels[i].unit = intern_string(strings, key->unit);
	}
	owner->profile.labels = labels;
	owner->profile.label_count = table->count;
}

static void finish_label_sets(struct owned_profile *owner, struct intern *table)
{
	struct profile_label_set *sets = new_array(owner, table->count, sizeof(*sets));

	for (uint32_t i = 0; i < table->count; i++) {
		size_t size;

		sets[i].labels = intern_key(table, i, &size);
		sets[i].count = size / sizeof(*sets[i].labels);
	}
	owner->profile.label_sets = sets;
	owner->profile.label_set_count = table->count;
	adopt_keys(owner, table);
}

/* First of all, so that the profile's arrays can take their memory. */
static void drop_indexes(struct profile_builder *builder)
{
	vector_for_each(event, &builder->events)
		free(take(event->sample_slots));
	prefix_tree_drop_index(&builder->stacks);
	free(take(builder->strings.slots));
	free(take(builder->functions.slots));
	free(take(builder->frames.slots));
}

struct profile *profile_builder_finish(struct profile_builder *builder)
{
	struct owned_profile *owner = xcalloc(1, sizeof(*owner));

	owner->profile.start_time_ns = builder->start_time_ns;
	owner->profile.duration_ns = builder->duration_ns;
	owner->profile.cpu_time = builder->cpu_time;
	owner->profile.slicing = builder->slicing;
	drop_indexes(builder);
	finish_events(owner, builder);
	finish_stacks(owner, &builder->stacks);
	finish_frames(owner, &builder->frames);
	finish_mappings(owner, builder);
	finish_functions(owner, &builder->functions, &builder->strings);
	finish_labels(owner, &builder->labels, &builder->strings);
	finish_label_sets(owner, &builder->label_sets);
	adopt_keys(owner, &builder->strings);
	profile_builder_free(builder);
	return &owner->profile;
}

void profile_replace_code(struct profile *profile, struct profile *code, const uint32_t *frames)
{
	struct owned_profile *donor = (struct owned_profile *)code;

	for (uint32_t i = 0; i < profile->node_count; i++)
		((struct tree_node *)profile->nodes)[i].value = frames[profile->nodes[i].value];
	profile->mappings = code->mappings;
	profile->mapping_count = code->mapping_count;
	profile->functions = code->functions;
	profile->function_count = code->function_count;
	profile->frames = code->frames;
	profile->frame_count = code->frame_count;
	profile->bytes += code->bytes;
	vector_for_each(block, &donor->blocks)
		adopt((struct owned_profile *)profile, take(*block));
	profile_free(code);
}

void profile_free(struct profile *profile)
{
	struct owned_profile *owner = (struct owned_profile *)profile;

	if (!owner)
		return;
	vector_for_each(block, &owner->blocks)
		free(*block);
	vector_deinit(&owner->blocks);
	free(owner);
}
