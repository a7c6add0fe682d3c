/* What digests leave out: whatever differs from sample to sample, and so does not add up. */
#pragma once

#include "profile/merge.h"

/* Whether digests keep the labels of this key. */
bool digests_have_key(const char *key);

/*
 * Stand-ins for the profile's labels, for the caller to free. Those that digests lack have the text
 * "", and all but the `most` heaviest values of a key have become [other].
 */
struct profile_label *reduced_labels(const struct profile *profile, size_t most);

/* Adds the profile with such labels, and without its addresses, sources, mangled names and slices.
 */
int reduced_add(struct profile_merger *merger, const struct profile *profile, size_t most_values,
		struct error *err);
