/* One event's samples after the filters, slice by slice: what the exports with times start from. */
#pragma once

#include "report/selection.h"

/*
 * Lists slices of length 1, by time and then by sample. They index the event's samples, and their
 * weights follow --value.
 */
int timeline_list(const struct profile *profile, const struct profile_event *event,
		  const struct report_options *options, slice_list *list, struct error *err);

bool is_wait_name(const char *marker);
/* Whether the stack's thread was off the CPU. */
bool stack_is_waiting(const struct profile *profile, uint32_t stack);
