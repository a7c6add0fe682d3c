/* Copying from a profile into a builder. */
#pragma once

#include "profile/builder.h"

/*
 * `nodes` has an item for each of the profile's. Those that are not 0 are copied, with their
 * callers and their code, and become the builder's ids. The others become NO_NODE.
 */
void profile_copy_nodes(struct profile_builder *builder, const struct profile *profile,
			uint32_t *nodes);

typedef bool label_filter(const char *key, const void *context);

/* Returns the builder's id for each label set, which the caller frees. NULL keeps every key. */
uint32_t *profile_copy_label_sets(struct profile_builder *builder, const struct profile *profile,
				  label_filter *keeps, const void *context);

/* The same, but unless `most_values` is 0, the rarer values of a key that is no task's become
 * [other]. */
uint32_t *profile_fold_label_sets(struct profile_builder *builder, const struct profile *profile,
				  label_filter *keeps, const void *context, size_t most_values);

/*
 * Adds all samples of one of the profile's events to the builder's event `index`, with the ids in
 * `label_sets` and `nodes`. Their slices move `offset_ns` later, and get the builder's quantum.
 */
void profile_copy_samples(struct profile_builder *builder, uint32_t index,
			  const struct profile *profile, const struct profile_event *event,
			  const uint32_t *label_sets, const uint32_t *nodes, uint64_t offset_ns);

/* Adds the event's losses and the ends of its walks to the builder's event `index`. */
void profile_copy_reasons(struct profile_builder *builder, uint32_t index,
			  const struct profile_event *event);
