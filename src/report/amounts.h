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

/* How an event is shown over time. */
struct rate_unit {
	char name[64]; /* "cores", "threads", "bytes a second", or for a level "bytes" */
	double each;   /* what a weight of 1 stands for */
	bool is_time;
	bool is_level; /* it is held at a moment, and does not grow with time */
};

struct rate_unit rate_unit_of(const struct profile *profile, const struct profile_event *event,
			      enum report_value value);
/* A weight from a profile of that length, times this and over the seconds, is its rate. */
double rate_scale(const struct rate_unit *unit, uint64_t length_ns);
