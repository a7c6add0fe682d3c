/* The first screen on a terminal. */
#pragma once

#include "report/report.h"

/* Not for a table whose rows the user chose, since that is the answer. */
bool report_has_summary(const struct report_options *options);
/* Prints nothing and returns false if no sample passes the filters. */
bool report_summary(const struct profile *profile, const struct profile_event *event,
		    const struct report_options *options, FILE *out);
