/* Where a function spends its time, by source line and by instruction. */
#pragma once

#include "report/report.h"

/* `symbol` is NULL for the function with the most self time. */
int annotate(const struct profile *profile, const struct report_options *options,
	     const char *symbol, FILE *out, struct error *err);
