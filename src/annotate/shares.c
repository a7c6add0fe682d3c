#include "annotate/shares.h"

#include "base/alloc.h"

struct share *shares_weigh(const struct profile *profile, const struct selection *selection,
			   const uint32_t *group_of_frame, size_t last_group)
{
	struct share *shares = xcalloc(last_group + 1, sizeof(*shares));

	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[i];
		uint32_t leaf = sample->stack;

		/* Blocked time has a marker for a leaf, and belongs to the code below that. */
		if (profile->nodes[leaf].parent != NO_NODE &&
		    frame_is_marker(profile, stack_leaf(profile, leaf), NULL)) {
			leaf = profile->nodes[leaf].parent;
		}
		/* What was folded ran in a callee. */
		if (!frame_is_marker(profile, stack_leaf(profile, sample->stack), FOLDED_NAME))
			shares[group_of_frame[stack_leaf(profile, leaf)]].self += sample->weight;
		for_each_node(node, profile, leaf) {
			struct share *share = &shares[group_of_frame[node->value]];

			if (share->last_sample != i + 1)
				share->total += sample->weight;
			share->last_sample = i + 1;
		}
	}
	return shares;
}
