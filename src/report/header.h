/* The comment lines above an event's table. */
#pragma once

#include "report/report.h"

void report_event_header(const struct profile *profile, const struct profile_event *event,
			 const struct screen *screen, FILE *out);
/* Those that a summary does not say. */
void report_event_remarks(const struct profile *profile, const struct profile_event *event,
			  FILE *out);
