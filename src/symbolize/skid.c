#include "symbolize/skid.h"

static bool same_function(const struct function_place *a, const struct function_place *b)
{
	return a->mapping == b->mapping && a->known == b->known &&
	       (!a->known || a->start == b->start);
}

size_t skid_frames_to_drop(const struct function_place *sampled, const struct function_place *stack,
			   size_t depth)
{
	if (!depth)
		return 0;
	/* It is still running, or has made calls since. */
	for (size_t i = 0; i < depth && i <= SKID_MAX_CALLS; i++) {
		if (same_function(sampled, &stack[i]) && (sampled->known || !i))
			return i + 1;
	}
	/* It has returned. A function at its first instruction has called nothing: it came next. */
	return stack[0].at_start;
}
