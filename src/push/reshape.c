#include "push/reshape.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/builder.h"
#include "profile/copy.h"
#include "profile/labels.h"
#include "profile/stacks.h"

/* Each of these is distinct already, so it keeps its index. */
static void copy_code(struct profile_builder *builder, const struct profile *window)
{
	for (uint32_t i = 0; i < window->mapping_count; i++)
		profile_builder_mapping(builder, &window->mappings[i]);
	for (uint32_t i = 0; i < window->function_count; i++)
		profile_builder_function(builder, &window->functions[i]);
	for (uint32_t i = 0; i < window->frame_count; i++)
		profile_builder_frame(builder, &window->frames[i]);
}

static uint32_t add_stack(struct profile_builder *builder, const struct profile *window,
			  const struct profile_sample *sample, bool *cut)
{
	const char *comm = label_text(window, sample->labels, LABEL_COMM);
	uint32_t frames[MAX_PUSHED_DEPTH], depth = 0;

	for_each_node(node, window, sample->stack) {
		if (depth == MAX_PUSHED_DEPTH - 1) {
			frames[depth - 1] = profile_builder_marker(builder, TRUNCATED_NAME);
			*cut = true;
			break;
		}
		frames[depth++] = node->value;
	}
	if (*comm)
		frames[depth++] = profile_builder_marker(builder, comm);
	return profile_builder_stack(builder, frames, depth);
}

static bool is_pushed(const char *key, const void *context __attribute__((unused)))
{
	return !strcmp(key, LABEL_UNIT) || !strcmp(key, LABEL_CONTAINER);
}

static void add_event(struct profile_builder *builder, const struct profile *window,
		      const struct profile_event *event, bool *cut)
{
	uint32_t index = profile_builder_event(builder, &event->info);
	auto_mem uint32_t *label_sets = profile_copy_label_sets(builder, window, is_pushed, NULL);

	for (size_t i = 0; i < event->sample_count; i++) {
		struct profile_sample sample = event->samples[i];

		sample.stack = add_stack(builder, window, &sample, cut);
		sample.labels = label_sets[sample.labels];
		profile_builder_add_sample(builder, index, &sample);
	}
	for (size_t i = 0; i < event->loss_count; i++)
		profile_builder_add_loss(builder, index, event->losses[i].reason,
					 event->losses[i].count);
}

bool repeats_earlier_event(const struct profile *window, uint32_t index)
{
	for (uint32_t i = 0; i < index; i++) {
		if (same_event(&window->events[i].info.desc, &window->events[index].info.desc))
			return true;
	}
	return false;
}

struct profile *reshape_for_push(const struct profile *window, bool *cut)
{
	struct profile_builder *builder = profile_builder_new();

	*cut = false;
	profile_builder_set_time(builder, window->start_time_ns, window->duration_ns);
	copy_code(builder, window);
	for (uint32_t i = 0; i < window->event_count; i++) {
		if (!repeats_earlier_event(window, i))
			add_event(builder, window, &window->events[i], cut);
	}
	return profile_builder_finish(builder);
}
