#include "profile/merge.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/builder.h"
#include "profile/readers.h"

#define NOT_YET UINT32_MAX

struct event_sum {
	struct profile_event_info info; /* owns its strings */
	uint64_t reported, weight;
	bool times_unknown;
};

struct profile_merger {
	struct merge_options options;
	struct profile_builder *builder;
	VECTOR(struct event_sum) events;
	bool is_empty;
	uint64_t start_ns, end_ns; /* of the profiles that know when they started */
	uint64_t undated_ns;	   /* the durations of the others */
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

static bool same_event(const struct profile_event_info *a, const struct profile_event_info *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->unit, b->unit);
}

/* A profile's second event of one name goes with the sum's second. */
static uint32_t find_event(const struct profile_merger *merger, const struct profile *profile,
			   uint32_t index)
{
	const struct profile_event_info *info = &profile->events[index].info;
	uint32_t earlier = 0;

	for (uint32_t i = 0; i < index; i++)
		earlier += same_event(&profile->events[i].info, info);
	for (uint32_t i = 0; i < merger->events.size; i++) {
		if (same_event(&merger->events.items[i].info, info) && !earlier--)
			return i;
	}
	return NOT_YET;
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

static void add_books(struct profile_merger *merger, uint32_t index,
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
	add_saturating(&sum->info.count, info->count);
	add_saturating(&sum->info.enabled_ns, info->enabled_ns);
	add_saturating(&sum->info.running_ns, info->running_ns);
	add_saturating(&sum->info.throttled, info->throttled);
	add_saturating(&sum->info.unsampled, info->unsampled);
	for (size_t i = 0; i < event->loss_count; i++)
		profile_builder_add_loss(merger->builder, index, event->losses[i].reason,
					 event->losses[i].count);
	for (size_t i = 0; i < event->walk_end_count; i++)
		profile_builder_add_walk_end(merger->builder, index, event->walk_ends[i].reason,
					     event->walk_ends[i].count);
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

/* Like the next two, returns the builder's index for each of the profile's. */
static uint32_t *copy_frames(struct profile_builder *builder, const struct profile *profile)
{
	auto_mem uint32_t *mappings = xcalloc(profile->mapping_count, sizeof(*mappings));
	auto_mem uint32_t *functions = xcalloc(profile->function_count, sizeof(*functions));
	uint32_t *frames = xcalloc(profile->frame_count, sizeof(*frames));
	auto_vector VECTOR(struct profile_line) lines = { 0 };

	for (uint32_t i = 0; i < profile->mapping_count; i++)
		mappings[i] = profile_builder_mapping(builder, &profile->mappings[i]);
	for (uint32_t i = 0; i < profile->function_count; i++)
		functions[i] = profile_builder_function(builder, &profile->functions[i]);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		struct profile_frame frame = profile->frames[i];

		vector_reserve(&lines, frame.line_count);
		for (uint32_t l = 0; l < frame.line_count; l++)
			lines.items[l] = (struct profile_line){ functions[frame.lines[l].function],
								frame.lines[l].line };
		frame.mapping = mappings[frame.mapping];
		frame.lines = lines.items;
		frames[i] = profile_builder_frame(builder, &frame);
	}
	return frames;
}

static uint32_t *copy_stacks(struct profile_builder *builder, const struct profile *profile)
{
	auto_mem uint32_t *frames = copy_frames(builder, profile);
	uint32_t *stacks = xcalloc(profile->stack_count, sizeof(*stacks));
	auto_vector VECTOR(uint32_t) copy = { 0 };

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = &profile->stacks[i];

		vector_reserve(&copy, stack->depth);
		for (uint32_t f = 0; f < stack->depth; f++)
			copy.items[f] = frames[stack->frames[f]];
		stacks[i] = profile_builder_stack(builder, copy.items, stack->depth);
	}
	return stacks;
}

static uint32_t *copy_tasks(struct profile_merger *merger, const struct profile *profile)
{
	uint32_t *tasks = xcalloc(profile->task_count, sizeof(*tasks));

	for (uint32_t i = 0; i < profile->task_count; i++) {
		struct profile_task task = profile->tasks[i];

		if (merger->options.forget_tid)
			task.tid = TASK_UNKNOWN;
		if (merger->options.forget_cpu)
			task.cpu = TASK_UNKNOWN;
		tasks[i] = profile_builder_task(merger->builder, &task);
	}
	return tasks;
}

int profile_merger_add(struct profile_merger *merger, const struct profile *profile,
		       struct error *err)
{
	auto_mem uint32_t *places = xcalloc(profile->event_count, sizeof(*places));

	for (uint32_t e = 0; e < profile->event_count; e++) {
		places[e] = find_event(merger, profile, e);
		if (places[e] != NOT_YET &&
		    check_fits(merger->events.items[places[e]], &profile->events[e], err) < 0)
			return -1;
	}

	auto_mem uint32_t *stacks = copy_stacks(merger->builder, profile);
	auto_mem uint32_t *tasks = copy_tasks(merger, profile);

	for (uint32_t e = 0; e < profile->event_count; e++) {
		const struct profile_event *event = &profile->events[e];
		uint32_t place =
			places[e] == NOT_YET ? start_event(merger, &event->info) : places[e];

		add_times(merger, &merger->events.items[place], profile, event);
		add_books(merger, place, event);
		for (size_t i = 0; i < event->sample_count; i++) {
			struct profile_sample sample = event->samples[i];

			sample.task = tasks[sample.task];
			sample.stack = stacks[sample.stack];
			profile_builder_add_sample(merger->builder, place, &sample);
		}
	}
	add_span(merger, profile);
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
	profile_builder_set_time(builder, merger->start_ns,
				 merger->start_ns ? merger->end_ns - merger->start_ns
						  : merger->undated_ns);
	if (merger->cpu_time.known)
		profile_builder_set_cpu_time(builder, merger->cpu_time);
	profile_merger_free(merger);
	return profile_builder_finish(builder);
}
