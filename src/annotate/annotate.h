/* Where a function spends its time, by source line and by instruction. */
#pragma once

#include "report/report.h"

struct annotate_request {
	const char *symbol;	      /* NULL for the function with the most self time */
	const char *source_directory; /* or NULL */
	bool source_first;
};

/* Errors of the stream are left in it. */
int annotate(const struct profile *whole, const struct report_options *options,
	     const struct annotate_request *request, FILE *out, struct error *err);
