/* Compares two profiles: each row's share before and after, and whether the change is noise. */
#pragma once

#include "report/report.h"

struct diff;

struct diff_input {
	const struct profile *profile;
	const char *title;    /* a file's name, or a span of time */
	uint64_t recorded_ns; /* of a span, whose cost is then per second; else 0 */
};

struct diff_options {
	const struct report_options *report;
	bool has_gate;
	bool is_absolute;   /* compare cost, in percent of the old total */
	double gate_points; /* a row regressed if its whole interval lies above this */
};

/*
 * The profiles and the options' strings must outlive the diff. Fails if the profiles have no event
 * to compare, or if they cannot give the gate its intervals.
 */
int diff_new(const struct diff_input *before, const struct diff_input *after,
	     const struct diff_options *options, struct diff **ret, struct error *err);
void diff_free(struct diff *diff);
DEFINE_AUTO_FREE(diff)

/* A usage error for the formats that hold only one profile. */
int diff_check_format(enum report_format format, struct error *err);

/* Errors of the stream are left in it, for the caller to name. */
int diff_write(const struct diff *diff, enum report_format format, struct screen screen, FILE *out,
	       struct error *err);

/* Notes on stderr what makes the comparison doubtful. */
void diff_note_doubts(const struct diff *diff);

bool diff_fails_gate(const struct diff *diff);
/* Notes on stderr what fails it, and a verdict on shares that the total contradicts. */
void diff_note_regressions(const struct diff *diff);
