#include "profile/time_view.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/search.h"
#include "profile/copy.h"
#include "profile/labels.h"
#include "profile/stacks.h"

/* A few bytes of a file can describe a wait of four billion slices. */
#define MOST_ADDED_SLICES 10000000

struct set_in_time {
	uint32_t set, slice;
};

struct viewer {
	const struct profile *profile;
	time_range_list ranges;
	uint32_t widening;
	bool is_split;
	struct profile_builder *builder;
	uint32_t *nodes, *label_sets;
	bool *is_truncated; /* by the profile's nodes */
	struct intern sets_in_time;
	VECTOR(uint32_t) timed_sets;
};

uint32_t profile_slice_total(const struct profile *profile)
{
	uint64_t quantum_ns = profile->slicing.quantum_ns;
	uint64_t end_ns =
		MAX(profile_slices_end_ns(profile), profile->slicing.to_ns ?: profile->duration_ns);

	return MIN(howmany(MIN(end_ns, MAX_SLICED_NS), quantum_ns), UINT32_MAX);
}

int profile_check_single_slices(const struct profile *profile, uint32_t widening, struct error *err)
{
	uint64_t added = 0;

	for (uint32_t e = 0; e < profile->event_count; e++) {
		for (size_t i = 0; i < profile->events[e].slice_count; i++)
			added += (profile->events[e].slices[i].length - 1) / widening;
	}
	if (added > MOST_ADDED_SLICES)
		return error_set(err, E2BIG,
				 "its waits and coarse slices would make %" PRIu64
				 " more entries, past the limit of %d: "
				 "report it with a wider --time-quantum, or a shorter --time",
				 added, MOST_ADDED_SLICES);
	return 0;
}

static uint32_t set_at(struct viewer *viewer, uint32_t set, uint32_t slice)
{
	const struct profile *profile = viewer->profile;
	uint32_t id = intern_add(&viewer->sets_in_time, &(struct set_in_time){ set, slice },
				 sizeof(struct set_in_time));

	if (id < viewer->timed_sets.size)
		return viewer->timed_sets.items[id];

	uint64_t quantum_ns = viewer->widening * profile->slicing.quantum_ns,
		 ns = slice * quantum_ns;
	auto_mem char *time = quantum_ns % NS_PER_MS ? xasprintf("%llu.%06llu", ns / NS_PER_SECOND,
								 ns % NS_PER_SECOND / 1000)
						     : xasprintf("%llu.%03llu", ns / NS_PER_SECOND,
								 ns % NS_PER_SECOND / NS_PER_MS);
	auto_vector VECTOR(struct profile_label) labels = { 0 };

	for (uint32_t i = 0; i < profile->label_sets[set].count; i++)
		vector_push(&labels, *label_at(profile, set, i));
	vector_push(&labels, (struct profile_label){ .key = LABEL_TIME, .text = time });
	vector_push(&viewer->timed_sets,
		    profile_builder_labels(viewer->builder, labels.items, labels.size));
	return viewer->timed_sets.items[id];
}

/* It lies within one of the wider slices, or else covers whole ones. */
static void add_part(struct viewer *viewer, uint32_t event, struct profile_slice part)
{
	const struct profile_sample *sample = &viewer->profile->events[event].samples[part.sample];

	if (!part.count && !part.weight)
		return;
	part.first /= viewer->widening;
	part.length = howmany(part.length, (uint64_t)viewer->widening);
	part.sample = profile_builder_add_sample(
		viewer->builder, event,
		&(struct profile_sample){ viewer->is_split
						  ? set_at(viewer, sample->labels, part.first)
						  : viewer->label_sets[sample->labels],
					  viewer->nodes[sample->stack], part.count, part.weight });
	profile_builder_add_slice(viewer->builder, event, part);
}

/* Returns how many samples that was. */
static uint64_t add_within(struct viewer *viewer, uint32_t event, const struct profile_slice *slice,
			   const struct time_range *range)
{
	uint64_t width = viewer->widening, end = MIN(range->end, slice->first + slice->length);

	for (uint64_t at = MAX(range->first, slice->first), next; at < end; at = next) {
		next = MIN(at - at % width + width, end);
		if (!viewer->is_split && at % width == 0)
			next = MAX(next, end - end % width);
		add_part(viewer, event, slice_part(slice, at, next));
	}
	return slice_part(slice, range->first, range->end).count;
}

static size_t first_range_in(const time_range_list *ranges, const struct profile_slice *slice)
{
	return partition_point(i, 0, ranges->size, ranges->items[i].end <= slice->first);
}

static bool reaches(const time_range_list *ranges, size_t index, const struct profile_slice *slice)
{
	return index < ranges->size && ranges->items[index].first < slice->first + slice->length;
}

static void add_event(struct viewer *viewer, uint32_t index, uint64_t part_ns)
{
	const struct profile *profile = viewer->profile;
	const struct profile_event *event = &profile->events[index];
	struct profile_event_info info = event->info;
	uint64_t reported = 0, truncated = 0, folded = 0;

	profile_builder_event(viewer->builder, &info);
	for (size_t i = 0; i < event->slice_count; i++) {
		const struct profile_slice *slice = &event->slices[i];
		uint32_t stack = event->samples[slice->sample].stack;
		uint64_t count = 0;

		for (size_t r = first_range_in(&viewer->ranges, slice);
		     reaches(&viewer->ranges, r, slice); r++)
			count += add_within(viewer, index, slice, &viewer->ranges.items[r]);
		reported += count;
		truncated += viewer->is_truncated[stack] ? count : 0;
		folded += frame_is_marker(profile, stack_leaf(profile, stack), FOLDED_NAME) ? count
											    : 0;
	}
	if (!part_ns) {
		profile_copy_reasons(viewer->builder, index, event);
		return;
	}
	for (size_t i = 0; i < event->loss_count; i++)
		profile_builder_add_loss(viewer->builder, index, event->losses[i].reason,
					 event->losses[i].count);
	info.taken -= MIN(info.taken, event->reported - reported);
	info.truncated = truncated;
	info.folded = folded;
	info.count = info.enabled_ns = info.running_ns = info.unsampled = 0;
	info.first_time_ns += viewer->ranges.items->first * profile->slicing.quantum_ns;
	info.last_time_ns = info.first_time_ns + part_ns;
	profile_builder_update_event(viewer->builder, index, &info);
}

static void copy_stacks(struct viewer *viewer)
{
	const struct profile *profile = viewer->profile;

	for (uint32_t e = 0; e < profile->event_count; e++) {
		const struct profile_event *event = &profile->events[e];

		for (const struct profile_slice *slice = event->slices;
		     slice && slice < event->slices + event->slice_count; slice++)
			viewer->nodes[event->samples[slice->sample].stack] |= reaches(
				&viewer->ranges, first_range_in(&viewer->ranges, slice), slice);
	}
	profile_copy_nodes(viewer->builder, profile, viewer->nodes);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		viewer->is_truncated[i] =
			frame_is_marker(profile, node.value, TRUNCATED_NAME) ||
			(node.parent != NO_NODE && viewer->is_truncated[node.parent]);
	}
}

static struct profile *build(struct viewer *viewer, bool is_part)
{
	const struct profile *profile = viewer->profile;
	struct slicing slicing = profile->slicing;
	uint64_t part_ns = 0;

	if (is_part) {
		vector_for_each(range, &viewer->ranges)
			part_ns += (range->end - range->first) * slicing.quantum_ns;
		slicing.from_ns = viewer->ranges.items->first * slicing.quantum_ns;
		slicing.to_ns =
			viewer->ranges.items[viewer->ranges.size - 1].end * slicing.quantum_ns;
	} else {
		profile_builder_set_cpu_time(viewer->builder, profile->cpu_time);
	}
	slicing.quantum_ns *= viewer->widening;
	profile_builder_set_slicing(viewer->builder, slicing);
	profile_builder_set_time(viewer->builder, profile->start_time_ns,
				 part_ns ?: profile->duration_ns);
	copy_stacks(viewer);
	for (uint32_t e = 0; e < profile->event_count; e++)
		add_event(viewer, e, part_ns);
	intern_deinit(&viewer->sets_in_time);
	vector_deinit(&viewer->timed_sets);
	return profile_builder_finish(viewer->builder);
}

int profile_view_time(const struct profile *profile, const struct time_view *view,
		      struct profile **ret, struct error *err)
{
	struct time_range all = { 0, UINT32_MAX };
	struct viewer viewer = {
		.profile = profile,
		.ranges = view->ranges ? *view->ranges : (time_range_list){ &all, 1, 1 },
		.widening = MIN(view->quantum_ns / profile->slicing.quantum_ns, UINT32_MAX),
		.is_split = view->is_split,
		.sets_in_time = INTERN_FIXED(struct set_in_time),
	};

	if (view->is_split && profile_check_single_slices(profile, viewer.widening, err) < 0)
		return -1;

	auto_mem uint32_t *nodes = viewer.nodes = xcalloc(profile->node_count, sizeof(*nodes));
	auto_mem bool *is_truncated = viewer.is_truncated =
		xcalloc(profile->node_count, sizeof(bool));

	viewer.builder = profile_builder_new();

	auto_mem uint32_t *label_sets = viewer.label_sets =
		profile_copy_label_sets(viewer.builder, profile, NULL, NULL);

	*ret = build(&viewer, view->ranges);
	return 0;
}
