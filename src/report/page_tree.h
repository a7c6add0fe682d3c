/* One event, or two that are compared, as the JSON that page/profile.js calls TreeData. */
#pragma once

#include "report/flame_diff.h"

void page_print_event(const struct flame_side *side, const struct report_options *options,
		      FILE *out);
void page_print_comparison(const struct flame_comparison *comparison,
			   const struct report_options *options, FILE *out);
