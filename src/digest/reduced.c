#include "digest/reduced.h"

#include <string.h>

#include "base/alloc.h"
#include "base/vector.h"
#include "profile/labels.h"

bool digests_have_key(const char *key)
{
	static const char *const lacking[] = { LABEL_TID, LABEL_CPU, LABEL_TRACE_ID,
					       LABEL_SPAN_ID };

	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		if (!strcmp(key, lacking[i]))
			return false;
	}
	return true;
}

/* Each event has the same say, whatever its unit. */
static struct value_share *share_out(const struct profile *profile)
{
	struct value_share *values = xcalloc(profile->label_count, sizeof(*values));
	auto_mem double *sets = xcalloc(profile->label_set_count, sizeof(*sets));

	for (uint32_t e = 0; e < profile->event_count; e++) {
		const struct profile_event *event = &profile->events[e];

		for (size_t i = 0; event->weight && i < event->sample_count; i++)
			sets[event->samples[i].labels] +=
				(double)event->samples[i].weight / event->weight;
	}
	/* A profile has each string once. */
	for (uint32_t id = 0; id < profile->label_count; id++)
		values[id] = (struct value_share){ (uintptr_t)profile->labels[id].key, id, 0 };
	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		for (uint32_t i = 0; i < profile->label_sets[set].count; i++)
			values[profile->label_sets[set].labels[i]].share += sets[set];
	}
	return values;
}

struct profile_label *reduced_labels(const struct profile *profile, size_t most)
{
	struct profile_label *labels = xcalloc(profile->label_count, sizeof(*labels));
	auto_mem struct value_share *values = share_out(profile);
	auto_mem bool *is_rare = xcalloc(profile->label_count, sizeof(*is_rare));

	find_rare_values(values, profile->label_count, most, is_rare);
	for (uint32_t id = 0; id < profile->label_count; id++) {
		labels[id] = profile->labels[id];
		if (!digests_have_key(labels[id].key))
			labels[id].text = "";
		else if (is_rare[id])
			labels[id].text = OTHER_VALUE_NAME;
	}
	return labels;
}

/* Returns the frames' lines, in one block. */
static struct profile_line *reduce_frames(const struct profile *profile,
					  struct profile_frame *frames)
{
	size_t count = 0;

	for (uint32_t i = 0; i < profile->frame_count; i++)
		count += profile->frames[i].line_count;

	struct profile_line *lines = xcalloc(count, sizeof(*lines)), *next = lines;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[i];

		frames[i] = (struct profile_frame){ 0, frame->mapping, frame->line_count, next };
		for (uint32_t l = 0; l < frame->line_count; l++)
			next++->function = frame->lines[l].function;
	}
	return lines;
}

/* Mangled names and paths would take most of an outline's room. */
static struct profile_function *reduced_functions(const struct profile *profile)
{
	struct profile_function *functions = xcalloc(profile->function_count, sizeof(*functions));

	for (uint32_t i = 0; i < profile->function_count; i++) {
		const char *name = profile->functions[i].name;

		functions[i] = (struct profile_function){ name, name, "", 0 };
	}
	return functions;
}

/* The merger makes one of whatever has become equal. */
int reduced_add(struct profile_merger *merger, const struct profile *profile, size_t most_values,
		struct error *err)
{
	auto_mem struct profile_label *labels = reduced_labels(profile, most_values);
	auto_mem struct profile_frame *frames = xcalloc(profile->frame_count, sizeof(*frames));
	auto_mem struct profile_line *lines __attribute__((unused)) =
		reduce_frames(profile, frames);
	auto_mem struct profile_function *functions = reduced_functions(profile);
	struct profile reduced = *profile;

	reduced.labels = labels;
	reduced.functions = functions;
	reduced.frames = frames;
	reduced.slicing = (struct slicing){ 0 };
	return profile_merger_add(merger, &reduced, err);
}
