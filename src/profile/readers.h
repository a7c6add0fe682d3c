/* The readers behind profile_read(). Their errors leave the file's name to it. */
#pragma once

#include "profile/input.h"
#include "profile/profile.h"

#define MAX_SAVED_DEPTH 65536 /* frames of one stack, inlined ones included */

int read_folded(struct input *input, bool weights_are_counts, struct profile **ret,
		struct error *err);
int read_pprof(const uint8_t *bytes, size_t size, struct profile **ret, struct error *err);

/* Sums stay below 2^63, which pprof and JSON can hold. False if this one would not. */
static inline bool add_within_limit(uint64_t *sum, uint64_t more)
{
	return !__builtin_add_overflow(*sum, more, sum) && *sum <= INT64_MAX;
}
