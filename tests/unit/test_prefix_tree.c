#include "unit.h"

#include "base/intern.h"
#include "base/prefix_tree.h"

TEST(sequences_share_their_beginnings)
{
	struct prefix_tree tree = { 0 };
	uint32_t root = prefix_tree_child(&tree, NO_NODE, 7);
	uint32_t first = prefix_tree_child(&tree, root, 8),
		 second = prefix_tree_child(&tree, root, 9);

	assert_int_equal(prefix_tree_child(&tree, NO_NODE, 7), root);
	assert_int_equal(prefix_tree_child(&tree, root, 8), first);
	assert_int_equal(prefix_tree_child(&tree, root, 9), second);
	assert_int_equal(tree.nodes.size, 3);
	/* The node after `first` has this value, and another parent. */
	assert_int_equal(prefix_tree_child(&tree, first, 9), 3);
	prefix_tree_deinit(&tree);
}

TEST(ids_are_those_of_a_plain_table)
{
	auto_intern struct intern plain = INTERN_FIXED(struct tree_node);
	struct prefix_tree tree = { 0 };
	unsigned seed = 1;

	for (int sequence = 0; sequence < 20000; sequence++) {
		struct tree_node node = { NO_NODE, 0 };

		if (sequence % 3000 == 0)
			prefix_tree_drop_index(&tree);
		for (int length = rand_r(&seed) % 14; length--;) {
			node.value = rand_r(&seed) % 3;

			uint32_t id = prefix_tree_child(&tree, node.parent, node.value);

			assert_int_equal(id, intern_add(&plain, &node, sizeof(node)));
			node.parent = id;
		}
	}
	assert_memory_equal(tree.nodes.items, plain.bytes.items, plain.bytes.size);
	prefix_tree_deinit(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sequences_share_their_beginnings),
		cmocka_unit_test(ids_are_those_of_a_plain_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
