#include "profile/fold.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "profile/copy.h"
#include "profile/labels.h"
#include "profile/stacks.h"

/* The top bits of a float order it, in steps of an eighth of a doubling. */
#define RANK_SHIFT 20
#define RANK_COUNT (1U << (31 - RANK_SHIFT))

static uint16_t rank_of(float share)
{
	uint32_t bits;

	memcpy(&bits, &share, sizeof(bits));
	return bits >> RANK_SHIFT;
}

/* By the shares of all events under each node, so a parent never ranks below its child. */
static uint16_t *rank_nodes(const struct profile *profile)
{
	auto_mem float *shares = xcalloc(profile->node_count, sizeof(*shares));
	uint16_t *ranks = xcalloc(profile->node_count, sizeof(*ranks));

	for (uint32_t e = 0; e < profile->event_count; e++) {
		const struct profile_event *event = &profile->events[e];

		for (size_t i = 0; event->weight && i < event->sample_count; i++)
			shares[event->samples[i].stack] +=
				(double)event->samples[i].weight / event->weight;
	}
	for (uint32_t i = profile->node_count; i--;) {
		if (profile->nodes[i].parent != NO_NODE)
			shares[profile->nodes[i].parent] += shares[i];
		ranks[i] = rank_of(shares[i]);
	}
	return ranks;
}

/* Keeps the `count` highest nodes. Of equal ones it keeps the earliest, and so the parents. */
static uint32_t *choose_nodes(const struct profile *profile, const uint16_t *ranks, uint32_t count)
{
	uint32_t *kept = xcalloc(profile->node_count, sizeof(*kept));
	uint32_t sizes[RANK_COUNT] = { 0 }, lowest = RANK_COUNT - 1;

	for (uint32_t i = 0; i < profile->node_count; i++)
		sizes[ranks[i]]++;
	for (; lowest && sizes[lowest] <= count; lowest--)
		count -= sizes[lowest];
	for (uint32_t i = 0; i < profile->node_count; i++) {
		kept[i] = ranks[i] > lowest || (ranks[i] == lowest && count);
		count -= ranks[i] == lowest && count;
	}
	return kept;
}

/* Gives each node that was not copied the leaf [folded] under its nearest caller that was. */
static void place_others(struct profile_builder *builder, const struct profile *profile,
			 uint32_t *nodes, bool *is_folded)
{
	uint32_t marker = profile_builder_marker(builder, FOLDED_NAME);

	for (uint32_t i = 0; i < profile->node_count; i++) {
		uint32_t parent = profile->nodes[i].parent;

		is_folded[i] = nodes[i] == NO_NODE;
		if (is_folded[i] && parent != NO_NODE && is_folded[parent])
			nodes[i] = nodes[parent];
		else if (is_folded[i])
			nodes[i] = profile_builder_node(
				builder, parent == NO_NODE ? NO_NODE : nodes[parent], marker);
	}
}

static struct profile_builder *copy_with(const struct profile *profile, uint32_t *nodes,
					 size_t most_values, uint64_t *newly_folded)
{
	struct profile_builder *builder = profile_builder_new();
	auto_mem uint32_t *label_sets =
		profile_fold_label_sets(builder, profile, NULL, NULL, most_values);
	auto_mem bool *is_folded = xcalloc(profile->node_count, sizeof(*is_folded));

	profile_builder_set_time(builder, profile->start_time_ns, profile->duration_ns);
	profile_builder_set_cpu_time(builder, profile->cpu_time);
	profile_builder_set_slicing(builder, profile->slicing);
	profile_copy_nodes(builder, profile, nodes);
	place_others(builder, profile, nodes, is_folded);
	for (uint32_t e = 0; e < profile->event_count; e++) {
		const struct profile_event *event = &profile->events[e];
		struct profile_event_info info = event->info;

		newly_folded[e] = 0;
		profile_copy_reasons(builder, profile_builder_event(builder, &info), event);
		for (size_t i = 0; i < event->sample_count; i++) {
			struct profile_sample sample = event->samples[i];

			if (is_folded[sample.stack] &&
			    !frame_is_marker(profile, stack_leaf(profile, sample.stack),
					     FOLDED_NAME))
				newly_folded[e] += sample.count;
		}
		profile_copy_samples(builder, e, profile, event, label_sets, nodes, 0);
		info.folded += newly_folded[e];
		profile_builder_update_event(builder, e, &info);
	}
	return builder;
}

struct profile_builder *profile_fold(const struct profile *profile, size_t max_bytes,
				     uint64_t *newly_folded)
{
	auto_mem uint16_t *ranks = rank_nodes(profile);
	size_t most_values = MAX(max_bytes / BYTES_PER_VALUE, LEAST_VALUES);
	/* What a node brings with it in frames, names and samples shows only once it is copied. */
	uint32_t count = profile->node_count * fmin(1, (double)max_bytes / (profile->bytes ?: 1));

	/* Values or slices may be all that has to go. */
	if (profile->label_count > most_values || profile->slicing.quantum_ns)
		count = profile->node_count;

	for (;;) {
		auto_mem uint32_t *nodes = choose_nodes(profile, ranks, count);
		struct profile_builder *builder =
			copy_with(profile, nodes, most_values, newly_folded);

		profile_builder_coarsen(builder, max_bytes / 2);

		size_t bytes = profile_builder_bytes(builder);

		if (bytes <= max_bytes || !count)
			return builder;
		count *= fmin(0.75, 0.9 * max_bytes / bytes);
		profile_builder_free(builder);
	}
}
