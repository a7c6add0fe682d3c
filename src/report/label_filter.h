/* --label: a sample passes with one of the wanted values of each key, and none of the unwanted. */
#pragma once

#include "report/report.h"

bool label_filter_passes(const struct report_filters *filters, const struct profile *profile,
			 uint32_t set);

/* Notes each key, in a filter or a sort key, and each wanted value that no sample has. */
void label_filter_note_unmatched(const struct profile *profile,
				 const struct report_options *options);
