#include "profile/stacks.h"

#include <string.h>

#include "base/alloc.h"

uint32_t stack_depth(const struct profile *profile, uint32_t stack)
{
	uint32_t depth = 0;

	for (; stack != NO_NODE; stack = profile->nodes[stack].parent)
		depth++;
	return depth;
}

bool frame_is_marker(const struct profile *profile, uint32_t frame, const char *name)
{
	const struct profile_frame *code = &profile->frames[frame];

	return profile->mappings[code->mapping].kind == CODE_MARKER &&
	       (!name || !strcmp(profile->functions[code->lines->function].name, name));
}

uint32_t *samples_in_tree_order(const struct profile *profile, const struct profile_sample *samples,
				size_t count)
{
	/* By 1 + node: first how many samples are in its subtree, then where the next one goes. */
	auto_mem uint32_t *places = xcalloc(profile->node_count + 1UL, sizeof(*places));
	uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		places[samples[i].stack + 1]++;
	for (uint32_t node = profile->node_count; node--;)
		places[profile->nodes[node].parent + 1] += places[node + 1];
	places[0] = 0;
	for (uint32_t node = 0; node < profile->node_count; node++) {
		uint32_t *next = &places[profile->nodes[node].parent + 1];

		*next += take_leaving(places[node + 1], *next);
	}
	for (size_t i = 0; i < count; i++)
		order[places[samples[i].stack + 1]++] = i;
	return order;
}

uint32_t stack_path_move(stack_path *path, const struct profile *profile, uint32_t stack)
{
	uint32_t kept = stack == NO_NODE ? 0 : path->size, added = 0;

	/* Ids grow from the root down, so the higher of the two cannot be a common ancestor. */
	for (uint32_t node = stack; node != NO_NODE; node = profile->nodes[node].parent) {
		while (kept && path->items[kept - 1] > node)
			kept--;
		if (kept && path->items[kept - 1] == node)
			break;
		added++;
		if (profile->nodes[node].parent == NO_NODE)
			kept = 0;
	}
	path->size = kept + added;
	if (path->size > path->capacity)
		vector_reserve(path, path->size);
	for (uint32_t at = path->size; at > kept; stack = profile->nodes[stack].parent)
		path->items[--at] = stack;
	return kept;
}
