/*
 * Differential flame graphs. Widths follow `after`; a frame is red if its share of the whole grew
 * and blue if it shrank. Errors of the stream are left in it, for the caller to name.
 */
#pragma once

#include "report/report.h"

struct flame_side {
	const struct profile *profile;
	const struct profile_event *event; /* one of the profile's */
	const char *title;		   /* a file's name or a span of time; valid UTF-8 or not */
};

void flame_diff_svg(const struct flame_side *before, const struct flame_side *after,
		    const struct report_options *options, FILE *out);
void flame_diff_html(const struct flame_side *before, const struct flame_side *after,
		     const struct report_options *options, FILE *out);
