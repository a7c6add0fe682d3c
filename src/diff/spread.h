/* The noise between runs. */
#pragma once

#include <stdint.h>

#include "diff/interval.h"

#define MOST_DEGREES_OF_FREEDOM 200

/* One value for each run. Runs that add nothing count as 0. */
struct spread {
	double sum, squares;
};

static inline void spread_add(struct spread *spread, double value)
{
	spread->sum += value;
	spread->squares += value * value;
}

/* Critical values for intervals that each miss with this chance. Set that, and zero the rest. */
struct confidence {
	double error_rate;
	double normal, student[MOST_DEGREES_OF_FREEDOM + 1];
};

double confidence_normal(struct confidence *confidence);

/*
 * How far Welch's interval for a difference of means reaches on each side; 0 with one run a side. A
 * side with one run is taken to be as noisy as the other.
 */
double spread_reach(const struct spread spreads[2], const uint32_t runs[2],
		    struct confidence *confidence);
