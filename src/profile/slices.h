/* When samples were taken: a column beside their sums, in slices of time from the profile's start.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Half of what fits, so that a slice can be rounded outwards. */
#define MAX_SLICES (1U << 31)
#define MAX_SLICED_NS (1ULL << 62)

struct slicing {
	uint64_t quantum_ns; /* 0: there are no slices */
	/* Unless 0, times before `coarse_until_ns` are known only to within `coarse_ns`. */
	uint64_t coarse_ns, coarse_until_ns;
	/* In a part of a profile (profile/time_view.h), the bounds of that part; else 0. */
	uint64_t from_ns, to_ns;
};

/* A part of a sample, spread evenly over `length` slices: more than one for a wait, or if coarse.
 */
struct profile_slice {
	uint32_t sample;
	uint32_t first, length;
	uint32_t count;
	uint64_t weight;
};

typedef VECTOR(struct profile_slice) slice_list;

/* The part that lies in [first, end), which may be empty. Adjoining parts add up exactly. */
struct profile_slice slice_part(const struct profile_slice *slice, uint64_t first, uint64_t end);

/* Moves it `offset_ns` later, and rounds it outwards to a quantum that is no finer. */
struct profile_slice slice_rescaled(struct profile_slice slice, uint64_t quantum_ns,
				    uint64_t offset_ns, uint64_t new_quantum_ns);

/* The slice after the last. */
uint32_t slices_end(const struct profile_slice *slices, size_t count);

/* Sorts them by sample and time, and adds up those that are the same, in linear time. */
void slices_compact(slice_list *list);

/*
 * Compacts them, and widens the older ones until at most `most` are left, which takes about two for
 * each sample. The newest half of those stay as they are.
 */
void slices_coarsen(slice_list *list, struct slicing *slicing, size_t most);
