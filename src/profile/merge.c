#include "profile/merge.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/builder.h"
#include "profile/copy.h"
#include "profile/fold.h"
#include "profile/labels.h"
#include "profile/pairing.h"
#include "profile/readers.h"

struct event_sum {
	struct profile_event_info info; /* owns its strings */
	uint64_t reported, weight;
	bool times_unknown;
	uint64_t held_middle_ns, held_end_ns; /* of the profile that said last what is held */
};

struct profile_merger {
	struct merge_options options;
	struct profile_builder *builder;
	VECTOR(struct event_sum) events;
	bool is_empty;
	size_t folded_bytes;	   /* what the last folding left */
	uint64_t start_ns, end_ns; /* of the profiles that know when they started */
	uint64_t undated_ns;	   /* the durations of the others */
	uint64_t slices_end_ns;
	struct profile_cpu_time cpu_time;
};

struct profile_merger *profile_merger_new(struct merge_options options)
{
	struct profile_merger *merger = xmalloc(sizeof(*merger));

	*merger = (struct profile_merger){ .options = options,
					   .builder = profile_builder_new(),
					   .is_empty = true };
	return merger;
}

void profile_merger_free(struct profile_merger *merger)
{
	if (!merger)
		return;
	vector_for_each(event, &merger->events) {
		free((char *)event->info.name);
		free((char *)event->info.requested);
		free((char *)event->info.unit);
		free((char *)event->info.attributes);
		event_desc_deinit(&event->info.desc);
	}
	vector_deinit(&merger->events);
	profile_builder_free(merger->builder);
	free(merger);
}

static void add_saturating(uint64_t *sum, uint64_t more)
{
	if (!add_within_limit(sum, more))
		*sum = INT64_MAX;
}

/* For each of the profile's events, its place in the sum. */
static uint32_t *find_events(const struct profile_merger *merger, const struct profile *profile)
{
	auto_mem struct profile_event *sums = xcalloc(merger->events.size, sizeof(*sums));

	for (size_t i = 0; i < merger->events.size; i++)
		sums[i].info = merger->events.items[i].info;
	return profile_pair_events(
		profile, &(struct profile){ .events = sums, .event_count = merger->events.size });
}

static int check_fits(struct event_sum sum, const struct profile_event *event, struct error *err)
{
	if (sum.info.counts_unknown != event->info.counts_unknown && sum.weight && event->weight)
		return error_set(
			err, EINVAL,
			"event '%.100s' has sample counts in only some of the profiles: report them apart, or give folded stacks the same --value as before",
			event->info.name);
	if (!add_within_limit(&sum.weight, event->weight) ||
	    !add_within_limit(&sum.reported, event->reported))
		return error_set(
			err, EOVERFLOW,
			"together the weights of event '%.100s' pass the limit of 2^63: merge fewer profiles",
			event->info.name);
	return 0;
}

static uint32_t start_event(struct profile_merger *merger, const struct profile_event_info *info)
{
	struct event_sum sum = { .info = { .name = xstrdup(info->name),
					   .requested = xstrdup(info->requested),
					   .unit = xstrdup(info->unit),
					   .attributes = xstrdup(info->attributes),
					   .desc = event_desc_copy(&info->desc),
					   .period = info->period,
					   .precise_ip = info->precise_ip } };

	vector_push(&merger->events, sum);
	return profile_builder_event(merger->builder, &sum.info);
}

/* Timestamps count from a boot. Those of one boot lie as far apart as the wall clock says. */
static bool same_boot(const struct profile_merger *merger, const struct profile_event_info *sum,
		      const struct profile *profile, const struct profile_event_info *info)
{
	int64_t drift = (profile->start_time_ns - merger->start_ns) -
			(info->first_time_ns - sum->first_time_ns);

	if (!profile->start_time_ns || !merger->start_ns)
		return false;
	/* A first sample may come at any time in its profile. */
	if (drift < 0)
		return -(uint64_t)drift <= profile->duration_ns + NS_PER_SECOND;
	return (uint64_t)drift <= merger->end_ns - merger->start_ns + NS_PER_SECOND;
}

static void add_times(const struct profile_merger *merger, struct event_sum *event,
		      const struct profile *profile, const struct profile_event *added)
{
	const struct profile_event_info *info = &added->info;
	struct profile_event_info *sum = &event->info;

	if (!info->has_times) {
		event->times_unknown |= added->sample_count > 0;
	} else if (!sum->has_times) {
		sum->has_times = true;
		sum->first_time_ns = info->first_time_ns;
		sum->last_time_ns = info->last_time_ns;
	} else {
		event->times_unknown |= !same_boot(merger, sum, profile, info);
		sum->first_time_ns = MIN(sum->first_time_ns, info->first_time_ns);
		sum->last_time_ns = MAX(sum->last_time_ns, info->last_time_ns);
	}
}

static void add_totals(struct profile_merger *merger, uint32_t index,
		       const struct profile_event *event)
{
	struct event_sum *sum = &merger->events.items[index];
	const struct profile_event_info *info = &event->info;

	if (!sum->weight)
		sum->info.counts_unknown = info->counts_unknown;
	sum->reported += event->reported;
	sum->weight += event->weight;
	sum->info.replaced |= info->replaced;
	sum->info.has_stacks |= info->has_stacks;
	sum->info.precise_ip = MIN(sum->info.precise_ip, info->precise_ip);
	add_saturating(&sum->info.taken, info->taken);
	add_saturating(&sum->info.truncated, info->truncated);
	add_saturating(&sum->info.folded, info->folded);
	add_saturating(&sum->info.count, info->count);
	add_saturating(&sum->info.enabled_ns, info->enabled_ns);
	add_saturating(&sum->info.running_ns, info->running_ns);
	add_saturating(&sum->info.throttled, info->throttled);
	add_saturating(&sum->info.idle, info->idle);
	add_saturating(&sum->info.unsampled, info->unsampled);
	profile_copy_reasons(merger->builder, index, event);
}

static void add_span(struct profile_merger *merger, const struct profile *profile)
{
	uint64_t start = profile->start_time_ns;

	if (start) {
		merger->start_ns = MIN(merger->start_ns ?: start, start);
		merger->end_ns = MAX(merger->end_ns, start + profile->duration_ns);
	} else {
		add_saturating(&merger->undated_ns, profile->duration_ns);
	}
	merger->cpu_time.known =
		(merger->is_empty || merger->cpu_time.known) && profile->cpu_time.known;
	add_saturating(&merger->cpu_time.user_ns, profile->cpu_time.user_ns);
	add_saturating(&merger->cpu_time.system_ns, profile->cpu_time.system_ns);
	merger->is_empty = false;
}

static void add_coarseness(struct slicing *sum, const struct slicing *more, uint64_t offset_ns)
{
	if (!more->coarse_ns)
		return;
	sum->coarse_ns = MAX(sum->coarse_ns, more->coarse_ns);
	sum->coarse_until_ns = MAX(sum->coarse_until_ns, more->coarse_until_ns + offset_ns);
}

/*
 * Slices count from the earliest start, in the widest quantum, and are dropped unless all samples
 * have them. Returns how far the profile starts after the sum.
 */
static uint64_t align_slices(struct profile_merger *merger, const struct profile *profile)
{
	struct slicing old = profile_builder_slicing(merger->builder), sum = { 0 };
	uint64_t start_ns = MIN(merger->start_ns, profile->start_time_ns);
	uint64_t shift_ns = merger->start_ns - start_ns,
		 offset_ns = profile->start_time_ns - start_ns;
	uint64_t end_ns = profile_slices_end_ns(profile);

	if (merger->is_empty) {
		sum = profile->slicing;
		offset_ns = 0;
	} else if (old.quantum_ns && start_ns &&
		   (profile->slicing.quantum_ns || !profile_has_samples(profile))) {
		end_ns = MAX(merger->slices_end_ns + shift_ns, end_ns + offset_ns);
		sum.quantum_ns = MAX(old.quantum_ns, profile->slicing.quantum_ns);
		while (end_ns / sum.quantum_ns > MAX_SLICES)
			sum.quantum_ns *= 2;
		add_coarseness(&sum, &old, shift_ns);
		add_coarseness(&sum, &profile->slicing, offset_ns);
	}
	if (end_ns > MAX_SLICED_NS)
		sum = (struct slicing){ 0 };
	profile_builder_set_slicing(merger->builder, sum);
	merger->slices_end_ns = end_ns;
	for (uint32_t e = 0;
	     e < merger->events.size && (shift_ns || sum.quantum_ns != old.quantum_ns); e++) {
		vector_for_each(slice, profile_builder_slices(merger->builder, e))
			*slice = slice_rescaled(*slice, old.quantum_ns, shift_ns, sum.quantum_ns);
	}
	return offset_ns;
}

/* Returns the builder's node for each that a sample has. */
static uint32_t *copy_stacks(struct profile_builder *builder, const struct profile *profile)
{
	uint32_t *nodes = xcalloc(profile->node_count, sizeof(*nodes));

	for (uint32_t e = 0; e < profile->event_count; e++) {
		for (size_t i = 0; i < profile->events[e].sample_count; i++)
			nodes[profile->events[e].samples[i].stack] = true;
	}
	profile_copy_nodes(builder, profile, nodes);
	return nodes;
}

static bool keeps_label(const char *key, const void *context)
{
	const struct merge_options *options = context;

	return !(options->forget_tid && !strcmp(key, LABEL_TID)) &&
	       !(options->forget_cpu && !strcmp(key, LABEL_CPU));
}

/* Down to half, so that folding costs each addition only a constant share. */
static void stay_within_limit(struct profile_merger *merger)
{
	size_t limit = merger->options.max_bytes;

	if (!limit || profile_merger_bytes(merger) <= MAX(limit, 2 * merger->folded_bytes))
		return;

	profile_builder_coarsen(merger->builder, limit / 4);

	auto_free(profile) struct profile *whole = profile_builder_finish(merger->builder);
	auto_mem uint64_t *folded = xcalloc(whole->event_count, sizeof(*folded));

	merger->builder = profile_fold(whole, limit / 2, folded);
	merger->folded_bytes = profile_merger_bytes(merger);
	for (uint32_t i = 0; i < whole->event_count; i++)
		add_saturating(&merger->events.items[i].info.folded, folded[i]);
}

static void forget_totals(struct profile_event_info *info, uint64_t reported)
{
	info->taken -= MIN(info->taken, reported);
	info->count = info->truncated = info->folded = 0;
}

/*
 * What is held at a later time replaces the sum, and what was held earlier is left out of `event`.
 * Profiles of the same time, as of several machines, add up.
 */
static void keep_latest_held(struct profile_merger *merger, uint32_t index,
			     const struct profile *profile, struct profile_event *event)
{
	struct event_sum *sum = &merger->events.items[index];
	uint64_t middle_ns = profile->start_time_ns + profile->duration_ns / 2;
	uint64_t end_ns = profile->start_time_ns + profile->duration_ns;

	if (event->info.desc.kind != EVENT_HELD || !profile->start_time_ns)
		return;
	if (end_ns < sum->held_middle_ns) {
		forget_totals(&event->info, event->reported);
		event->sample_count = event->slice_count = event->walk_end_count = 0;
		event->reported = event->weight = 0;
	} else if (middle_ns > sum->held_end_ns) {
		forget_totals(&sum->info, sum->reported);
		profile_builder_forget_samples(merger->builder, index);
		sum->reported = sum->weight = 0;
		sum->held_middle_ns = middle_ns;
		sum->held_end_ns = end_ns;
	}
}

int profile_merger_add(struct profile_merger *merger, const struct profile *profile,
		       struct error *err)
{
	auto_mem uint32_t *places = find_events(merger, profile);

	for (uint32_t e = 0; e < profile->event_count; e++) {
		if (places[e] != NO_PARTNER &&
		    check_fits(merger->events.items[places[e]], &profile->events[e], err) < 0)
			return -1;
	}

	uint64_t offset_ns = align_slices(merger, profile);
	auto_mem uint32_t *stacks = copy_stacks(merger->builder, profile);
	auto_mem uint32_t *label_sets =
		profile_fold_label_sets(merger->builder, profile, keeps_label, &merger->options,
					merger->options.most_values);

	for (uint32_t e = 0; e < profile->event_count; e++) {
		struct profile_event copy = profile->events[e], *event = &copy;
		uint32_t place =
			places[e] == NO_PARTNER ? start_event(merger, &event->info) : places[e];

		keep_latest_held(merger, place, profile, event);
		add_times(merger, &merger->events.items[place], profile, event);
		add_totals(merger, place, event);
		profile_copy_samples(merger->builder, place, profile, event, label_sets, stacks,
				     offset_ns);
	}
	add_span(merger, profile);
	stay_within_limit(merger);
	return 0;
}

size_t profile_merger_bytes(const struct profile_merger *merger)
{
	return profile_builder_bytes(merger->builder);
}

struct profile *profile_merger_finish(struct profile_merger *merger)
{
	struct profile_builder *builder = take(merger->builder);

	for (uint32_t i = 0; i < merger->events.size; i++) {
		struct event_sum *sum = &merger->events.items[i];

		sum->info.has_times &= !sum->times_unknown;
		profile_builder_update_event(builder, i, &sum->info);
	}
	if (merger->options.max_slice_bytes)
		profile_builder_coarsen(builder, merger->options.max_slice_bytes);
	profile_builder_set_time(builder, merger->start_ns,
				 merger->start_ns ? merger->end_ns - merger->start_ns
						  : merger->undated_ns);
	if (merger->cpu_time.known)
		profile_builder_set_cpu_time(builder, merger->cpu_time);
	profile_merger_free(merger);
	return profile_builder_finish(builder);
}
