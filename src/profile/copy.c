#include "profile/copy.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/labels.h"

/* Like profile_copy_nodes(). Each table keeps its order, and so does a file that is written. */
static void copy_frames(struct profile_builder *builder, const struct profile *profile,
			uint32_t *frames)
{
	auto_mem uint32_t *mappings = xcalloc(profile->mapping_count, sizeof(*mappings));
	auto_mem uint32_t *functions = xcalloc(profile->function_count, sizeof(*functions));
	auto_vector VECTOR(struct profile_line) lines = { 0 };

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		for (uint32_t l = 0; frames[i] && l < profile->frames[i].line_count; l++)
			functions[profile->frames[i].lines[l].function] = true;
		mappings[profile->frames[i].mapping] |= frames[i];
	}
	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		if (mappings[i])
			mappings[i] = profile_builder_mapping(builder, &profile->mappings[i]);
	}
	for (uint32_t i = 0; i < profile->function_count; i++) {
		if (functions[i])
			functions[i] = profile_builder_function(builder, &profile->functions[i]);
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		struct profile_frame frame = profile->frames[i];

		if (!frames[i])
			continue;
		vector_reserve(&lines, frame.line_count);
		for (uint32_t l = 0; l < frame.line_count; l++) {
			lines.items[l] = frame.lines[l];
			lines.items[l].function = functions[frame.lines[l].function];
		}
		frame.mapping = mappings[frame.mapping];
		frame.lines = lines.items;
		frames[i] = profile_builder_frame(builder, &frame);
	}
}

void profile_copy_nodes(struct profile_builder *builder, const struct profile *profile,
			uint32_t *nodes)
{
	auto_mem uint32_t *frames = xcalloc(profile->frame_count, sizeof(*frames));

	for (uint32_t i = profile->node_count; i--;) {
		if (!nodes[i])
			continue;
		frames[profile->nodes[i].value] = true;
		if (profile->nodes[i].parent != NO_NODE)
			nodes[profile->nodes[i].parent] = true;
	}
	copy_frames(builder, profile, frames);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		if (!nodes[i])
			nodes[i] = NO_NODE;
		else
			nodes[i] = profile_builder_node(
				builder, node.parent == NO_NODE ? NO_NODE : nodes[node.parent],
				frames[node.value]);
	}
}

/* By their samples, or where those are unknown by their weights. */
static bool *find_rare_labels(const struct profile *profile, size_t most_values)
{
	bool *is_rare = xcalloc(profile->label_count, sizeof(*is_rare));
	auto_mem float *shares = xcalloc(profile->label_count, sizeof(*shares));
	auto_vector VECTOR(struct value_share) values = { 0 };

	if (!most_values || profile->label_count <= most_values)
		return is_rare;
	for (const struct profile_event *event = profile->events;
	     event < profile->events + profile->event_count; event++) {
		for (size_t i = 0; i < event->sample_count; i++) {
			const struct profile_sample *sample = &event->samples[i];
			const struct profile_label_set *set = &profile->label_sets[sample->labels];

			for (uint32_t l = 0; l < set->count; l++)
				shares[set->labels[l]] +=
					event->info.counts_unknown ? sample->weight : sample->count;
		}
	}
	for (uint32_t id = 0; id < profile->label_count; id++) {
		const struct profile_label *label = &profile->labels[id];

		/* A profile has each string once. */
		if (!is_task_label(label->key) && strcmp(label->text ?: "", OTHER_VALUE_NAME) != 0)
			vector_push(&values,
				    (struct value_share){ (uintptr_t)label->key, id, shares[id] });
	}
	find_rare_values(values.items, values.size, most_values, is_rare);
	return is_rare;
}

uint32_t *profile_copy_label_sets(struct profile_builder *builder, const struct profile *profile,
				  label_filter *keeps, const void *context)
{
	return profile_fold_label_sets(builder, profile, keeps, context, 0);
}

uint32_t *profile_fold_label_sets(struct profile_builder *builder, const struct profile *profile,
				  label_filter *keeps, const void *context, size_t most_values)
{
	auto_mem bool *is_rare = find_rare_labels(profile, most_values);
	uint32_t *sets = xcalloc(profile->label_set_count, sizeof(*sets));
	auto_vector VECTOR(struct profile_label) kept = { 0 };

	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		kept.size = 0;
		for (uint32_t i = 0; i < profile->label_sets[set].count; i++) {
			struct profile_label label = *label_at(profile, set, i);

			if (is_rare[profile->label_sets[set].labels[i]])
				label.text = OTHER_VALUE_NAME;
			if (!keeps || keeps(label.key, context))
				vector_push(&kept, label);
		}
		sets[set] = profile_builder_labels(builder, kept.items, kept.size);
	}
	return sets;
}

void profile_copy_samples(struct profile_builder *builder, uint32_t index,
			  const struct profile *profile, const struct profile_event *event,
			  const uint32_t *label_sets, const uint32_t *nodes, uint64_t offset_ns)
{
	uint64_t quantum_ns = profile_builder_slicing(builder).quantum_ns;
	size_t next = quantum_ns ? 0 : event->slice_count;

	for (size_t i = 0; i < event->sample_count; i++) {
		struct profile_sample sample = event->samples[i];

		sample.labels = label_sets[sample.labels];
		sample.stack = nodes[sample.stack];

		uint32_t place = profile_builder_add_sample(builder, index, &sample);

		for (; next < event->slice_count && event->slices[next].sample == i; next++) {
			struct profile_slice slice =
				slice_rescaled(event->slices[next], profile->slicing.quantum_ns,
					       offset_ns, quantum_ns);

			slice.sample = place;
			profile_builder_add_slice(builder, index, slice);
		}
	}
}

void profile_copy_reasons(struct profile_builder *builder, uint32_t index,
			  const struct profile_event *event)
{
	for (size_t i = 0; i < event->loss_count; i++)
		profile_builder_add_loss(builder, index, event->losses[i].reason,
					 event->losses[i].count);
	for (size_t i = 0; i < event->walk_end_count; i++)
		profile_builder_add_walk_end(builder, index, event->walk_ends[i].reason,
					     event->walk_ends[i].count);
}
