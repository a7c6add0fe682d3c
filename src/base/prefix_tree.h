/*
 * Sequences that share their beginnings, as stacks share their roots. A node stands for the values
 * on the path from a root down to it. Ids are dense, and a parent's is below its children's.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

/* The parent of a root. */
#define NO_NODE UINT32_MAX

struct tree_node {
	uint32_t parent, value;
};

/* A zeroed tree is empty. */
struct prefix_tree {
	VECTOR(struct tree_node) nodes;
	/*
	 * A new sequence adds a run of nodes, each right after its parent, where it is found
	 * without an index. So this holds only the first node of each run.
	 */
	struct tree_slot *slots;
	uint32_t slot_count, indexed;
};

/* Empties the tree, which stays usable. */
void prefix_tree_deinit(struct prefix_tree *tree);
/* Frees what only adding needs. The next addition builds it again. */
void prefix_tree_drop_index(struct prefix_tree *tree);

uint32_t prefix_tree_branch(struct prefix_tree *tree, uint32_t parent, uint32_t value);

/* Finds or adds the node. Its id equals the earlier number of nodes if it is new. */
static inline uint32_t prefix_tree_child(struct prefix_tree *tree, uint32_t parent, uint32_t value)
{
	uint32_t next = parent + 1;

	if (next < tree->nodes.size && tree->nodes.items[next].parent == parent &&
	    tree->nodes.items[next].value == value)
		return next;
	return prefix_tree_branch(tree, parent, value);
}

size_t prefix_tree_bytes(const struct prefix_tree *tree);
