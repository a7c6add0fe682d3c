#include "diff/spread.h"

#include <math.h>

#define BISECTIONS 60

/* The chance that |t| is below sqrt(degrees) * tan(angle): a finite series for whole degrees. */
static double student_within(double angle, int degrees)
{
	double cosine = cos(angle), term = degrees % 2 ? cosine : 1, sum = 0;

	for (int power = degrees % 2; power < degrees - 1; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double confidence_student(struct confidence *confidence, int degrees)
{
	double low = 0, high = M_PI_2;

	if (confidence->student[degrees])
		return confidence->student[degrees];
	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		*(1 - student_within(middle, degrees) > confidence->error_rate ? &low : &high) =
			middle;
	}
	return confidence->student[degrees] = sqrt(degrees) * tan(high);
}

double confidence_normal(struct confidence *confidence)
{
	if (!confidence->normal)
		confidence->normal = normal_critical_value(confidence->error_rate);
	return confidence->normal;
}

static double variance_of(struct spread spread, uint32_t runs)
{
	return fmax(spread.squares - spread.sum * spread.sum / runs, 0) / (runs - 1);
}

double spread_reach(const struct spread spreads[2], const uint32_t runs[2],
		    struct confidence *confidence)
{
	double errors[2], degrees;

	if (runs[0] < 2 && runs[1] < 2)
		return 0;
	for (int side = 0; side < 2; side++) {
		int known = runs[side] > 1 ? side : !side;

		errors[side] = variance_of(spreads[known], runs[known]) / runs[side];
	}

	double sum = errors[0] + errors[1];

	if (!sum)
		return 0;
	if (runs[0] < 2 || runs[1] < 2)
		degrees = runs[0] + runs[1] - 2;
	else
		degrees = sum * sum /
			  (errors[0] * errors[0] / (runs[0] - 1) +
			   errors[1] * errors[1] / (runs[1] - 1));
	return confidence_student(confidence,
				  fmin(fmax(round(degrees), 1), MOST_DEGREES_OF_FREEDOM)) *
	       sqrt(sum);
}
