#include "diff/interval.h"

#include <math.h>

double normal_critical_value(double error_rate)
{
	double low = 0, high = 10;

	while (high - low > 1e-9) {
		double middle = (low + high) / 2;

		if (erfc(middle / M_SQRT2) > error_rate)
			low = middle;
		else
			high = middle;
	}
	return high;
}

double interval_critical_value(size_t count)
{
	return normal_critical_value(DIFF_ERROR_RATE / fmax(count, 1));
}

/* The weight of the sample that a random unit of weight belongs to. */
static double typical_weight(double weight, double squares)
{
	return weight > 0 ? fmin(squares / weight, weight) : 0;
}

/*
 * How many samples are worth one of equal weight (Kish's design effect). A share is as unsteady as
 * the lumpier of its two parts, the row and the rest.
 */
static double design_effect(const struct observed_share *share)
{
	double inside = typical_weight(share->row.weight, share->row.squares);
	double outside = typical_weight(share->whole.weight - share->row.weight,
					share->whole.squares - share->row.squares);

	return fmax(1, fmax(inside, outside) * share->samples / share->whole.weight);
}

/* A share, and how far Wilson's score interval reaches on each side. It is sound at 0 and 1. */
struct reach {
	double share, down, up;
};

static struct reach wilson(const struct observed_share *observed, double effect, double z)
{
	double p = observed->row.weight / observed->whole.weight;
	double k = z * z / fmax(observed->samples / effect, 1);
	double centre = (p + k / 2) / (1 + k);
	double half = sqrt(k * p * (1 - p) + k * k / 4) / (1 + k);

	return (struct reach){ p, p - (centre - half), centre + half - p };
}

/* Newcombe's hybrid score interval. */
struct interval interval_of_change(const struct observed_share *before,
				   const struct observed_share *after, double critical_value)
{
	/* Heavy samples are rare: that one profile has none does not show that it could not have.
	 */
	double effect = fmax(design_effect(before), design_effect(after));
	struct reach from = wilson(before, effect, critical_value);
	struct reach to = wilson(after, effect, critical_value);
	double change = to.share - from.share;

	return (struct interval){ 100 * (change - hypot(to.down, from.up)),
				  100 * (change + hypot(to.up, from.down)) };
}

/* As for Poisson counts. A few samples are added, since a row with none might have had some. */
double reach_of_sums(const struct moments rows[2], const struct moments wholes[2],
		     double critical_value)
{
	double variance = 0;

	for (int side = 0; side < 2; side++)
		variance += rows[side].squares +
			    pow(typical_weight(wholes[side].weight, wholes[side].squares) *
					critical_value / 2,
				2);
	return critical_value * sqrt(variance);
}
