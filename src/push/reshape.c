#include "push/reshape.h"

#include <string.h>
#include <sys/param.h>

#include "profile/builder.h"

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

static uint32_t add_stack(struct profile_builder *builder, const struct profile_stack *stack,
			  const char *comm, bool *cut)
{
	uint32_t frames[MAX_PUSHED_DEPTH], depth = MIN(stack->depth, MAX_PUSHED_DEPTH - 1);

	memcpy(frames, stack->frames, depth * sizeof(*frames));
	if (depth < stack->depth) {
		frames[depth - 1] = profile_builder_marker(builder, TRUNCATED_NAME);
		*cut = true;
	}
	if (*comm)
		frames[depth++] = profile_builder_marker(builder, comm);
	return profile_builder_stack(builder, frames, depth);
}

static void add_event(struct profile_builder *builder, const struct profile *window,
		      const struct profile_event *event, bool *cut)
{
	uint32_t index = profile_builder_event(builder, &event->info);

	for (size_t i = 0; i < event->sample_count; i++) {
		struct profile_sample sample = event->samples[i];
		const struct profile_task *task = &window->tasks[sample.task];

		sample.stack = add_stack(builder, &window->stacks[sample.stack], task->comm, cut);
		sample.task = profile_builder_task(
			builder, &(struct profile_task){ .pid = TASK_UNKNOWN,
							 .tid = TASK_UNKNOWN,
							 .cpu = TASK_UNKNOWN,
							 .unit = task->unit,
							 .container = task->container });
		profile_builder_add_sample(builder, index, &sample);
	}
	for (size_t i = 0; i < event->loss_count; i++)
		profile_builder_add_loss(builder, index, event->losses[i].reason,
					 event->losses[i].count);
}

/* Without a PMU, `-e cycles,cpu-clock` measures one thing twice, and the server would add both. */
static bool repeats_earlier(const struct profile *window, uint32_t index)
{
	for (uint32_t i = 0; i < index; i++) {
		if (!strcmp(window->events[i].info.name, window->events[index].info.name))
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
		if (!repeats_earlier(window, i))
			add_event(builder, window, &window->events[i], cut);
	}
	return profile_builder_finish(builder);
}
