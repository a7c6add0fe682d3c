/* Which events of two profiles belong together, for a sum or a comparison. */
#pragma once

#include "profile/profile.h"

#define NO_PARTNER UINT32_MAX

/*
 * For each event of `profile`, the index of one in `other` that measures the same in the same unit,
 * or NO_PARTNER. None is given twice. The caller frees the array.
 */
uint32_t *profile_pair_events(const struct profile *profile, const struct profile *other);
