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

/* `nodes` lists parents before their children, and gives the order of siblings. NULL: by id. */
static uint32_t *order_samples(const struct profile *profile, const struct profile_sample *samples,
			       size_t count, const uint32_t *nodes)
{
	/* By 1 + node: first how many samples are in its subtree, then where the next one goes. */
	auto_mem uint32_t *places = xcalloc(profile->node_count + 1UL, sizeof(*places));
	uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		places[samples[i].stack + 1]++;
	for (uint32_t node = profile->node_count; node--;)
		places[profile->nodes[node].parent + 1] += places[node + 1];
	places[0] = 0;
	for (uint32_t i = 0; i < profile->node_count; i++) {
		uint32_t node = nodes ? nodes[i] : i,
			 *next = &places[profile->nodes[node].parent + 1];

		*next += take_leaving(places[node + 1], *next);
	}
	for (size_t i = 0; i < count; i++)
		order[places[samples[i].stack + 1]++] = i;
	return order;
}

uint32_t *samples_in_tree_order(const struct profile *profile, const struct profile_sample *samples,
				size_t count)
{
	return order_samples(profile, samples, count, NULL);
}

static int compare_ids(const void *left, const void *right)
{
	return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
}

uint32_t *samples_in_file_order(const struct profile *profile, const struct profile_event *events,
				uint32_t index)
{
	auto_mem bool *is_listed = xcalloc(profile->node_count, sizeof(*is_listed));
	auto_vector VECTOR(uint32_t) nodes = { 0 };

	for (uint32_t event = 0; event < index; event++) {
		size_t first = nodes.size;

		for (size_t i = 0; i < events[event].sample_count; i++) {
			for (uint32_t node = events[event].samples[i].stack;
			     node != NO_NODE && !is_listed[node];
			     node = profile->nodes[node].parent) {
				is_listed[node] = true;
				vector_push(&nodes, node);
			}
		}
		if (nodes.size > first)
			qsort(nodes.items + first, nodes.size - first, sizeof(*nodes.items),
			      compare_ids);
	}
	for (uint32_t node = 0; index && node < profile->node_count; node++) {
		if (!is_listed[node])
			vector_push(&nodes, node);
	}
	return order_samples(profile, events[index].samples, events[index].sample_count,
			     nodes.items);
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

/* As pprof has it, by the name. */
static bool is_program(const struct profile_mapping *mapping)
{
	const char *name = basename(mapping->path), *suffix = strstr(name, ".so");

	return mapping->kind == CODE_USER && name[0] && name[0] != '[' &&
	       !(suffix && (!suffix[3] || suffix[3] == '.'));
}

uint32_t main_program_of(const struct profile *profile, const struct profile_event *event)
{
	auto_mem uint32_t *program_of_node = xcalloc(profile->node_count + 1UL, sizeof(uint32_t));
	auto_mem uint64_t *weights = xcalloc(profile->mapping_count + 1UL, sizeof(*weights));
	auto_mem bool *programs = xcalloc(profile->mapping_count + 1UL, sizeof(*programs));
	uint32_t best = NO_MAPPING;

	for (uint32_t i = 0; i < profile->mapping_count; i++)
		programs[i] = is_program(&profile->mappings[i]);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];
		uint32_t mapping = profile->frames[node.value].mapping;

		program_of_node[i] = programs[mapping]	      ? mapping
				     : node.parent == NO_NODE ? profile->mapping_count
							      : program_of_node[node.parent];
	}
	for (size_t i = 0; i < event->sample_count; i++)
		weights[program_of_node[event->samples[i].stack]] += event->samples[i].weight;
	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		if (programs[i] && (best == NO_MAPPING || weights[i] > weights[best]))
			best = i;
	}
	return best;
}
