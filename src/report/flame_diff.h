/*
 * Differential flame graphs. Widths follow `after`; a frame is red if its share of the whole grew
 * and blue if it shrank. Errors of the stream are left in it, for the caller to name.
 */
#pragma once

#include "base/vector.h"
#include "report/report.h"

typedef VECTOR(char *) notice_list;

struct flame_side {
	const struct profile *profile;
	const struct profile_event *event; /* one of the profile's */
	const char *title;		   /* a file's name or a span of time; valid UTF-8 or not */
	uint64_t recorded_ns;		   /* of a span of history, without its gaps; else 0 */
};

static inline uint64_t flame_side_duration_ns(const struct flame_side *side)
{
	return side->recorded_ns ?: side->profile->duration_ns;
}

struct flame_comparison {
	struct flame_side before, after;
	char *total; /* how it changed, in words; NULL if the sides have no unit in common */
	/* Unless 0, the weight after that costs as much as all before, and stands for 100%. */
	uint64_t old_total;
	notice_list notices; /* of the comparison, not of one side */
};

void flame_diff_svg(const struct flame_comparison *comparison, const struct report_options *options,
		    FILE *out);
/* One comparison for each event. */
void flame_diff_html(const struct flame_comparison *comparisons, size_t count,
		     const struct report_options *options, FILE *out);
