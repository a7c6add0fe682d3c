#include "tui/recent.h"

#include <string.h>

#include "profile/merge.h"

/* Without a window, cuts are summed into slices of this part of the budget. */
#define SLICES_IN_BUDGET 8
/* Its tables' spare room, and the allocator's. */
#define BYTES_PER_PROFILE (64 << 10)

static size_t size_of(const struct profile *profile)
{
	return BYTES_PER_PROFILE + profile->bytes;
}

/* Newest first, so that if the weights overflow it is the oldest that are left out. */
static struct profile *sum_slices(const struct recent_slice *slices, size_t count, size_t max_bytes)
{
	struct profile_merger *merger =
		profile_merger_new((struct merge_options){ .max_bytes = max_bytes });
	struct error ignored;

	while (count-- && profile_merger_add(merger, slices[count].profile, &ignored) == 0)
		;
	return profile_merger_finish(merger);
}

static void join_last_two(struct recent *recent)
{
	struct recent_slice *pair = &recent->slices.items[recent->slices.size - 2];
	struct profile *sum = sum_slices(pair, 2, 0);

	profile_free(pair[0].profile);
	profile_free(pair[1].profile);
	*pair = (struct recent_slice){ sum, pair[0].duration_ns + pair[1].duration_ns,
				       size_of(sum) };
	recent->slices.size--;
}

static void drop_oldest(struct recent *recent, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		profile_free(recent->slices.items[i].profile);
	recent->slices.size -= count;
	memmove(recent->slices.items, recent->slices.items + count,
		recent->slices.size * sizeof(*recent->slices.items));
}

void recent_add(struct recent *recent, struct profile *cut)
{
	bool joins = recent->window_ns == RECENT_SINCE_START && recent->slices.size &&
		     recent->slices.items[recent->slices.size - 1].size <
			     recent->budget / SLICES_IN_BUDGET;

	vector_push(&recent->slices, (struct recent_slice){ cut, cut->duration_ns, size_of(cut) });
	if (joins)
		join_last_two(recent);

	size_t first = recent->slices.size - 1, size = recent->slices.items[first].size;
	uint64_t span_ns = recent->slices.items[first].duration_ns;

	recent->over_budget &= recent->window_ns == RECENT_SINCE_START;
	for (; first; first--) {
		const struct recent_slice *older = &recent->slices.items[first - 1];

		/* To the nearest slice, as cuts are never quite on time. */
		if (span_ns + older->duration_ns / 2 > recent->window_ns)
			break;
		if (size + older->size > recent->budget) {
			recent->over_budget = true;
			break;
		}
		span_ns += older->duration_ns;
		size += older->size;
	}
	drop_oldest(recent, first);
}

void recent_clear(struct recent *recent)
{
	drop_oldest(recent, recent->slices.size);
	vector_deinit(&recent->slices);
	recent->over_budget = false;
}

struct profile *recent_sum(const struct recent *recent)
{
	return recent->slices.size ? sum_slices(recent->slices.items, recent->slices.size,
						recent->max_sum_bytes)
				   : NULL;
}
