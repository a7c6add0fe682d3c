/* Bisection for a boundary, where bsearch() finds only an equal item. */
#pragma once

#include <stddef.h>

/*
 * The first `index` from `start` at which `is_before` is false, or `end`. That is an expression in
 * `index`, and must be true for all earlier ones and for no later one.
 */
#define partition_point(index, start, end, is_before)             \
	({                                                        \
		size_t low_ = (start), high_ = (end);             \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (is_before)                            \
				low_ = index + 1;                 \
			else                                      \
				high_ = index;                    \
		}                                                 \
		low_;                                             \
	})
