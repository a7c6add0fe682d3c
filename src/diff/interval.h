/* The statistics of a change in a row's share. */
#pragma once

#include <stddef.h>

/* The chance that any of a diff's intervals misses the true change. */
#define DIFF_ERROR_RATE 0.01

/* Some samples: the sum of their weights, and of their weights' squares. */
struct moments {
	double weight, squares;
};

/* A row in one profile. `samples` and `whole` are of the whole event. */
struct observed_share {
	struct moments row, whole;
	double samples;
};

/* In percentage points. */
struct interval {
	double low, high;
};

/* How many standard errors make a two-sided interval miss with this chance. */
double normal_critical_value(double error_rate);
/* How many standard errors make `count` two-sided intervals hold together (Bonferroni). */
double interval_critical_value(size_t count);

/* Of after minus before. Both events must have samples and weight. */
struct interval interval_of_change(const struct observed_share *before,
				   const struct observed_share *after, double critical_value);

/* How far the interval of a difference of two sums of samples reaches. Both are in one unit. */
double reach_of_sums(const struct moments rows[2], const struct moments wholes[2],
		     double critical_value);
