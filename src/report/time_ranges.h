/* --time, --time-quantum and -s time: from the options to the profile that is reported. */
#pragma once

#include "profile/time_view.h"
#include "report/report.h"

/* Checks the syntax. In a diff, it may be OLD:NEW, and one of those "rest". */
int time_ranges_check(const char *text, bool is_diff, struct error *err);

/* Fails unless the profile has slices. `what` needs them. */
int time_require_slices(const struct profile *profile, const char *what, struct error *err);

/* Leaves *ret NULL if the options ask nothing of time, and the profile will do as it is. */
int report_view_time(const struct profile *profile, const struct report_options *options,
		     struct profile **ret, struct error *err);

/* The same for a side of a diff, 0 or 1, whose ranges are OLD:NEW or else those of both. */
int report_view_time_of_side(const struct profile *profile, const struct report_options *options,
			     int side, struct profile **ret, struct error *err);
