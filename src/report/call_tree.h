/* A histogram's samples as one tree of functions, inlined ones included, for its call graphs. */
#pragma once

#include "base/intern.h"
#include "report/call_graph.h"

/* Nodes are in preorder, so a subtree is a range of them. Siblings may have one function. */
struct call_node {
	uint32_t function, parent;
	uint32_t end; /* of its subtree */
	bool has_self;
	uint64_t total;
};

struct call_tree {
	VECTOR(struct graph_function) functions;
	VECTOR(struct call_node) nodes;
	struct intern rows;
	VECTOR(label_list) row_nodes;
};

/* Only the rows that `wants` can be looked up later. The keys must outlive the tree. */
void call_tree_init(struct call_tree *tree, const struct row_keys *keys,
		    const struct histogram *histogram,
		    bool (*wants)(const struct histogram_row *row, const void *context),
		    const void *context);
void call_tree_deinit(struct call_tree *tree);

/* The nodes that are the row's code in the row's group, in order; NULL if it was not wanted. */
const label_list *call_tree_row(const struct call_tree *tree, const struct histogram_row *row);

static inline uint64_t call_tree_self(const struct call_tree *tree, uint32_t node)
{
	const struct call_node *nodes = tree->nodes.items;
	uint64_t self = nodes[node].total;

	if (!nodes[node].has_self)
		return 0;
	for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
		self -= nodes[child].total;
	return self;
}

static inline uint64_t call_tree_total(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.items[node].total;
}
