/* Weights as people read them: in seconds where they can be, and else in short figures. */
#pragma once

#include "report/report.h"

struct amounts {
	const char *title;
	double cpu_seconds_each; /* 0 unless the event tells CPU time */
	double seconds_each;	 /* 0 unless it tells some kind of time */
	bool are_bytes;
};

struct amount {
	char text[24];
};

struct amounts amounts_of(const struct profile *profile, const struct profile_event *event,
			  enum report_value value);
struct amount amount_text(const struct amounts *amounts, uint64_t weight);
