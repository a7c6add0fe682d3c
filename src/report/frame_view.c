#include "report/frame_view.h"

#include <string.h>

#include "base/alloc.h"
#include "report/choices.h"
#include "report/frame_rules.h"
#include "report/report.h"

/* What stands for a node's stack. */
struct stand_in {
	uint32_t caller; /* for its callees: the nearest node that is shown, or NO_NODE */
	bool has_code;	 /* some frame up to that one is no marker */
	bool is_collapsed;
};

int frame_choice_parse(const char *text, enum frame_choice *choice, struct error *err)
{
	static const char *const names[] = { [FRAMES_ALL] = "all",
					     [FRAMES_MANAGED] = "managed",
					     [FRAMES_NATIVE] = "native",
					     [FRAMES_APP] = "app" };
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
	return node != NO_NODE && (stand_ins[node].has_code || stand_ins[node].is_collapsed)
		       ? stand_ins[node].caller
		       : node;
}

/* Nodes keep their numbers. One that is hidden becomes the marker, which few samples refer to. */
static struct stand_in *hide_nodes(struct frame_view *view, const uint8_t *fates, uint32_t marker)
{
	struct profile *profile = &view->profile;
	struct stand_in *stand_ins = xcalloc(profile->node_count + 1, sizeof(*stand_ins));

	view->nodes = xcalloc(profile->node_count + 1, sizeof(*view->nodes));
	for (uint32_t id = 0; id < profile->node_count; id++) {
		struct tree_node node = profile->nodes[id];
		struct stand_in above = node.parent == NO_NODE
						? (struct stand_in){ .caller = NO_NODE }
						: stand_ins[node.parent];

		if (above.is_collapsed || fates[node.value] == FRAME_HIDDEN) {
			node.parent = above.caller;
			node.value = marker;
		} else if (profile->mappings[profile->frames[node.value].mapping].kind ==
			   CODE_MARKER) {
			node.parent = end_of(stand_ins, node.parent);
			above.caller = id;
			above.is_collapsed = fates[node.value] == FRAME_COLLAPSED;
		} else {
			node.parent = above.caller;
			above = (struct stand_in){ id, true, fates[node.value] == FRAME_COLLAPSED };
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

/* Returns each frame's enum frame_fate. The view's frames get the lines that stay. */
static uint8_t *apply_rules(struct frame_view *view, const struct profile *profile,
			    const struct report_options *options)
{
	uint8_t *fates = xcalloc(profile->frame_count + 1UL, 1);
	struct frame_rules rules;
	size_t line_count = 0;

	for (uint32_t i = 0; i < profile->frame_count; i++)
		line_count += profile->frames[i].line_count;

	struct profile_line *room = view->lines = xcalloc(line_count + 1, sizeof(*room));

	frame_rules_init(&rules, profile, options);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		fates[i] = frame_rules_apply(&rules, &view->frames[i], room);
		room += profile->frames[i].line_count;
	}
	frame_rules_deinit(&rules);
	return fates;
}

const struct profile *frame_view_of(struct frame_view *view, const struct profile *profile,
				    const struct report_options *options)
{
	static const char *const markers[] = { [FRAMES_ALL] = HIDDEN_NAME,
					       [FRAMES_MANAGED] = NATIVE_CODE_NAME,
					       [FRAMES_NATIVE] = MANAGED_CODE_NAME,
					       [FRAMES_APP] = SYSTEM_CODE_NAME };

	frame_view_deinit(view);
	if (!report_changes_frames(options))
		return profile;
	view->profile = *profile;

	uint32_t marker = add_marker(view, markers[options->frames]);
	auto_mem uint8_t *fates = apply_rules(view, profile, options);
	auto_mem struct stand_in *stand_ins = hide_nodes(view, fates, marker);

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
	free(view->lines);
	free(view->nodes);
	*view = (struct frame_view){ 0 };
}
