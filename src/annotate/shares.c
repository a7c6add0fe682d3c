#include "annotate/shares.h"

#include "base/alloc.h"

static bool is_marker(const struct profile *profile, uint32_t frame)
{
	return profile->mappings[profile->frames[frame].mapping].kind == CODE_MARKER;
}

struct share *shares_weigh(const struct profile *profile, const struct selection *selection,
			   const uint32_t *group_of_frame, size_t last_group)
{
	struct share *shares = xcalloc(last_group + 1, sizeof(*shares));

	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[i];
		const struct profile_stack *stack = &profile->stacks[sample->stack];
		/* Blocked time has a marker for a leaf, and belongs to the code below that. */
		uint32_t leaf = stack->depth > 1 && is_marker(profile, stack->frames[0]);

		shares[group_of_frame[stack->frames[leaf]]].self += sample->weight;
		for (uint32_t depth = leaf; depth < stack->depth; depth++) {
			struct share *share = &shares[group_of_frame[stack->frames[depth]]];

			if (share->last_sample != i + 1)
				share->total += sample->weight;
			share->last_sample = i + 1;
		}
	}
	return shares;
}
