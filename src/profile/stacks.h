/* Ways through a profile's tree of stacks. */
#pragma once

#include "profile/profile.h"

/* From the leaf to the root. The node's `value` is its frame. */
#define for_each_node(node, profile, stack)                                 \
	for (const struct tree_node *node = &(profile)->nodes[stack]; node; \
	     node = node->parent == NO_NODE ? NULL : &(profile)->nodes[node->parent])

/* The frame that was running. */
static inline uint32_t stack_leaf(const struct profile *profile, uint32_t stack)
{
	return profile->nodes[stack].value;
}

uint32_t stack_depth(const struct profile *profile, uint32_t stack);

/* Whether the frame is a marker; unless `name` is NULL, that one. */
bool frame_is_marker(const struct profile *profile, uint32_t frame, const char *name);

#define NO_MAPPING UINT32_MAX

/* The executable, as opposed to a library, that is in most of the event's stacks; or NO_MAPPING. */
uint32_t main_program_of(const struct profile *profile, const struct profile_event *event);

/*
 * The samples' indexes in depth-first order, which the caller frees. A path that is moved along
 * them, or along any part of them, enters each node at most once.
 */
uint32_t *samples_in_tree_order(const struct profile *profile, const struct profile_sample *samples,
				size_t count);
/* The same for `events[index]`, with siblings in the order in which a reader of all the events
 * meets them. So a profile that is read and saved again keeps its bytes. */
uint32_t *samples_in_file_order(const struct profile *profile, const struct profile_event *events,
				uint32_t index);

/* The nodes of one stack, root first. A zeroed path is empty; it takes `auto_vector`. */
typedef VECTOR(uint32_t) stack_path;

/*
 * Makes it the path to `stack`, or empty for NO_NODE. Returns how many nodes stayed, and takes time
 * only for the others.
 */
uint32_t stack_path_move(stack_path *path, const struct profile *profile, uint32_t stack);
