#include "profile/folded_weights.h"

#include <errno.h>
#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define DIGITS "0123456789"

static bool is_like_thousands(const char *text)
{
	size_t digits = strspn(text, DIGITS);

	return digits && digits <= 3 && *text != '0' && text[digits] == '.' &&
	       strspn(text + digits + 1, DIGITS) == 3 && !text[digits + 4];
}

int folded_weights_parse(struct folded_weights *weights, struct text_span word, size_t line_number,
			 long double *weight, struct error *err)
{
	auto_mem char *text = xstrndup(word.start, span_length(word));
	char *rest = text;

	if (strchr(DIGITS ".", *text) && !text[strspn(text, DIGITS ".eE+-")])
		*weight = strtold(text, &rest);
	if (*rest || rest == text)
		return error_set(
			err, EBADMSG,
			"line %zu ends in '%.60s', which is no weight: folded stacks end in a space and a number, as in 'app;main;work 12'",
			line_number, text);
	weights->sum += *weight;
	if (weights->sum > INT64_MAX)
		return error_set(err, EOVERFLOW,
				 "at line %zu the weights pass the limit of 2^63: scale them down",
				 line_number);
	weights->has_fractions |= *weight != floorl(*weight);
	weights->like_thousands += is_like_thousands(text);
	++*(strchr(text, '.') ? &weights->with_point : &weights->without_point);
	return 0;
}

int folded_weights_scale(const struct folded_weights *weights, bool are_counts, struct error *err)
{
	if (weights->without_point && weights->with_point &&
	    weights->like_thousands == weights->with_point)
		return error_set(
			err, EBADMSG,
			"a point in its weights may part thousands, as in 12.000: remove the points, or give every weight one");
	if (weights->has_fractions && are_counts)
		return error_set(
			err, EBADMSG,
			"its weights have fractions, so count no samples: use --value period");
	/* Beside a sum this large, fractions can be rounded away. */
	if (!weights->has_fractions || weights->sum > (long double)INT64_MAX / 2 / FRACTION_SCALE)
		return 1;
	return FRACTION_SCALE;
}
