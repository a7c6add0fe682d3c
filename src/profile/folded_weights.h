/* The weights of folded stacks, which other tools may write with fractions. */
#pragma once

#include "profile/input.h"

#define FRACTION_SCALE 1000000

/* What the weights so far add up to, and how they were written. A zeroed one is ready. */
struct folded_weights {
	long double sum;
	bool has_fractions;
	size_t without_point, with_point, like_thousands;
};

/* A long double holds every whole number below 2^63 exactly. */
int folded_weights_parse(struct folded_weights *weights, struct text_span word, size_t line_number,
			 long double *weight, struct error *err);

/* After the last line. Returns what to multiply the weights by: 1 or FRACTION_SCALE. */
int folded_weights_scale(const struct folded_weights *weights, bool are_counts, struct error *err);
