#include "base/suggest.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define LONGEST_WORD 96

static int fold(char c)
{
	return c == '_' ? '-' : tolower((unsigned char)c);
}

/* Insertions, deletions, replacements and swaps of neighbours cost 1 each. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			int best = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
			    fold(a[i - 2]) == fold(b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

const char *suggest_nearest(const char *word, const char *const *choices, size_t count)
{
	size_t length = strlen(word), least = SIZE_MAX;
	const char *nearest = NULL;

	if (!length || length > LONGEST_WORD)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		size_t choice_length = strlen(choices[i]), shared = MIN(length, choice_length);

		if (choice_length > LONGEST_WORD)
			continue;
		size_t distance = edit_distance(word, length, choices[i], choice_length);
		int is_near = distance <= MAX(length, choice_length) / 3 ||
			      (shared >= 3 && !strncasecmp(word, choices[i], shared));

		if (is_near && distance < least) {
			least = distance;
			nearest = choices[i];
		}
	}
	return nearest;
}

char *suggest_advice(const char *word, const char *const *choices, size_t count)
{
	const char *nearest = suggest_nearest(word, choices, count);
	char *advice = nearest ? xasprintf("did you mean '%s'? Choose from", nearest)
			       : xstrdup("choose from");

	for (size_t i = 0; i < count; i++) {
		auto_mem char *start = advice;

		advice = xasprintf("%s%s %s", start, i ? "," : "", choices[i]);
	}
	return advice;
}
