#include "base/prefix_tree.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"

/* With a part of the hash beside it, a probe seldom has to fetch another node. */
struct tree_slot {
	uint32_t hash, id_plus_one;
};

void prefix_tree_drop_index(struct prefix_tree *tree)
{
	free(tree->slots);
	tree->slots = NULL;
	tree->slot_count = 0;
}

void prefix_tree_deinit(struct prefix_tree *tree)
{
	prefix_tree_drop_index(tree);
	vector_deinit(&tree->nodes);
	tree->indexed = 0;
}

static uint32_t hash_node(struct tree_node node)
{
	return hash_number((uint64_t)node.parent << 32 | node.value);
}

/* The slot that holds the node, or the empty one where it belongs. */
static inline struct tree_slot *find_slot(const struct prefix_tree *tree, struct tree_node node,
					  uint32_t hash)
{
	for (uint32_t i = (uint64_t)hash * tree->slot_count >> 32;;
	     i = i + 1 < tree->slot_count ? i + 1 : 0) {
		struct tree_slot *slot = &tree->slots[i];

		if (!slot->id_plus_one ||
		    (slot->hash == hash &&
		     !memcmp(&tree->nodes.items[slot->id_plus_one - 1], &node, sizeof(node))))
			return slot;
	}
}

/* From the nodes and in place, since new pages cost both memory and faults. */
static void build_index(struct prefix_tree *tree)
{
	tree->slot_count = 5 * (size_t)tree->indexed / 2 + 64;
	tree->slots = xreallocarray(tree->slots, tree->slot_count, sizeof(*tree->slots));
	memset(tree->slots, 0, tree->slot_count * sizeof(*tree->slots));
	for (uint32_t id = 0; id < tree->nodes.size; id++) {
		struct tree_node node = tree->nodes.items[id];

		if (node.parent + 1 != id)
			*find_slot(tree, node, hash_node(node)) =
				(struct tree_slot){ hash_node(node), id + 1 };
	}
}

uint32_t prefix_tree_branch(struct prefix_tree *tree, uint32_t parent, uint32_t value)
{
	struct tree_node node = { parent, value };
	uint32_t id = tree->nodes.size;

	if (parent + 1 != id) {
		if (tree->indexed >= tree->slot_count / 4 * 3)
			build_index(tree);

		uint32_t hash = hash_node(node);
		struct tree_slot *slot = find_slot(tree, node, hash);

		if (slot->id_plus_one)
			return slot->id_plus_one - 1;
		*slot = (struct tree_slot){ hash, id + 1 };
		tree->indexed++;
	}
	vector_push(&tree->nodes, node);
	return id;
}

size_t prefix_tree_bytes(const struct prefix_tree *tree)
{
	return tree->nodes.size * sizeof(struct tree_node) +
	       tree->slot_count * sizeof(struct tree_slot);
}
