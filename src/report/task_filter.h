/* --pids, --tids, --cgroups, --units and --containers. Each is a list between commas. */
#pragma once

#include "report/report.h"

/* The text is borrowed. */
int task_filter_parse(enum task_filter filter, const char *text, struct report_filters *filters,
		      struct error *err);
bool task_filter_is_set(const struct report_filters *filters);
bool task_filter_passes(const struct report_filters *filters, const struct profile *profile,
			uint32_t set);
/* Notes on stderr each item that matches nothing. */
void task_filter_note_unmatched(const struct profile *profile,
				const struct report_filters *filters);
