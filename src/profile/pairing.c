#include "profile/pairing.h"

#include <string.h>

#include "base/alloc.h"

static bool belong_together(const struct profile_event_info *a, const struct profile_event_info *b,
			    bool by_name)
{
	if (strcmp(a->unit, b->unit))
		return false;
	/* A label is the user's word that two events are the same, whatever each machine calls it.
	 */
	return by_name ? !strcmp(a->name, b->name) : same_event(&a->desc, &b->desc);
}

uint32_t *profile_pair_events(const struct profile *profile, const struct profile *other)
{
	uint32_t *partners = xcalloc(profile->event_count, sizeof(*partners));
	auto_mem bool *taken = xcalloc(other->event_count, sizeof(*taken));

	for (uint32_t i = 0; i < profile->event_count; i++)
		partners[i] = NO_PARTNER;
	/* Equal names first, for profiles that have one event at two rates. */
	for (int by_name = 1; by_name >= 0; by_name--) {
		for (uint32_t i = 0; i < profile->event_count; i++) {
			for (uint32_t o = 0; partners[i] == NO_PARTNER && o < other->event_count;
			     o++) {
				if (taken[o] || !belong_together(&profile->events[i].info,
								 &other->events[o].info, by_name))
					continue;
				taken[o] = true;
				partners[i] = o;
			}
		}
	}
	return partners;
}
