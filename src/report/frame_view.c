#include "report/frame_view.h"

#include <string.h>

#include "base/alloc.h"
#include "report/choices.h"

/* What stands for a node's stack. */
struct stand_in {
	uint32_t caller; /* for its callees: the nearest node that is shown, or NO_NODE */
	bool has_code;	 /* some frame up to that one is no marker */
};

int frame_choice_parse(const char *text, enum frame_choice *choice, struct error *err)
{
	static const char *const names[] = {
		[FRAMES_ALL] = "all", [FRAMES_MANAGED] = "managed", [FRAMES_NATIVE] = "native"
	};
	int value = report_choose(
		text, &(struct choices){ "kind of frames", names, ARRAY_SIZE(names), NULL }, err);

	if (value < 0)
		return -1;
	*choice = value;
	return 0;
}

bool frame_is_managed(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_mapping *mapping = &profile->mappings[frame->mapping];
	const struct profile_function *function =
		&profile->functions[frame->lines[frame->line_count - 1].function];

	/* A perf map names code and not its language. Code without a name is in brackets. */
	if (mapping->kind == CODE_JIT && !mapping->language)
		return function->name[0] != '[';
	/* Old profiles say it only by having the source file for a mapping. */
	return mapping->language || mapping->kind == CODE_INTERPRETED ||
	       (*function->file && !strcmp(function->file, mapping->path));
}

static void *with_room_for_one(const void *items, size_t count, size_t size)
{
	void *copy = xcalloc(count + 1, size);

	return count ? memcpy(copy, items, count * size) : copy;
}

static uint32_t add_marker(struct frame_view *view, const char *name)
{
	struct profile *profile = &view->profile;

	profile->mappings = view->mappings = with_room_for_one(
		profile->mappings, profile->mapping_count, sizeof(*view->mappings));
	profile->functions = view->functions = with_room_for_one(
		profile->functions, profile->function_count, sizeof(*view->functions));
	profile->frames = view->frames =
		with_room_for_one(profile->frames, profile->frame_count, sizeof(*view->frames));

	view->marker_line = (struct profile_line){ .function = profile->function_count };
	view->frames[profile->frame_count] = (struct profile_frame){
		.mapping = profile->mapping_count, .line_count = 1, .lines = &view->marker_line
	};
	view->mappings[profile->mapping_count++] =
		(struct profile_mapping){ .path = "", .build_id = "", .kind = CODE_MARKER };
	view->functions[profile->function_count++] =
		(struct profile_function){ .name = name, .raw_name = "", .file = "" };
	return profile->frame_count++;
}

/* The node at which a stack ends. One that is left without code ends at the marker. */
static uint32_t end_of(const struct stand_in *stand_ins, uint32_t node)
{
	return node != NO_NODE && stand_ins[node].has_code ? stand_ins[node].caller : node;
}

/* Nodes keep their numbers. One that is hidden becomes the marker, which few samples refer to. */
static struct stand_in *hide_nodes(struct frame_view *view, const bool *is_hidden, uint32_t marker)
{
	struct profile *profile = &view->profile;
	struct stand_in *stand_ins = xcalloc(profile->node_count + 1, sizeof(*stand_ins));

	view->nodes = xcalloc(profile->node_count + 1, sizeof(*view->nodes));
	for (uint32_t id = 0; id < profile->node_count; id++) {
		struct tree_node node = profile->nodes[id];
		struct stand_in above = node.parent == NO_NODE ? (struct stand_in){ NO_NODE, false }
							       : stand_ins[node.parent];

		if (profile->mappings[profile->frames[node.value].mapping].kind == CODE_MARKER) {
			node.parent = end_of(stand_ins, node.parent);
			above.caller = id;
		} else if (is_hidden[node.value]) {
			node.parent = above.caller;
			node.value = marker;
		} else {
			node.parent = above.caller;
			above = (struct stand_in){ id, true };
		}
		view->nodes[id] = node;
		stand_ins[id] = above;
	}
	profile->nodes = view->nodes;
	return stand_ins;
}

static void move_samples(struct frame_view *view, const struct stand_in *stand_ins)
{
	struct profile *profile = &view->profile;
	size_t count = 0;

	profile->events = view->events =
		with_room_for_one(profile->events, profile->event_count, sizeof(*view->events));
	for (uint32_t i = 0; i < profile->event_count; i++)
		count += view->events[i].sample_count;

	struct profile_sample *to = view->samples = xcalloc(count + 1, sizeof(*to));

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_sample *from = take_leaving(view->events[i].samples, to);

		for (size_t left = view->events[i].sample_count; left--; from++, to++) {
			*to = *from;
			to->stack = end_of(stand_ins, from->stack);
		}
	}
}

const struct profile *frame_view_of(struct frame_view *view, const struct profile *profile,
				    enum frame_choice choice)
{
	frame_view_deinit(view);
	if (choice == FRAMES_ALL)
		return profile;

	auto_mem bool *is_hidden = xcalloc(profile->frame_count + 1, sizeof(*is_hidden));

	for (uint32_t i = 0; i < profile->frame_count; i++)
		is_hidden[i] =
			frame_is_managed(profile, &profile->frames[i]) == (choice == FRAMES_NATIVE);
	view->profile = *profile;

	uint32_t marker =
		add_marker(view, choice == FRAMES_NATIVE ? MANAGED_CODE_NAME : NATIVE_CODE_NAME);
	auto_mem struct stand_in *stand_ins = hide_nodes(view, is_hidden, marker);

	move_samples(view, stand_ins);
	return &view->profile;
}

void frame_view_deinit(struct frame_view *view)
{
	free(view->events);
	free(view->samples);
	free(view->mappings);
	free(view->functions);
	free(view->frames);
	free(view->nodes);
	*view = (struct frame_view){ 0 };
}
