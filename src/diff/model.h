/* What a diff holds, for the files that make and write it. */
#pragma once

#include "diff/align.h"
#include "diff/diff.h"
#include "diff/interval.h"
#include "report/histogram.h"

/* Indexed by enum report_order. */
#define DIFF_COLUMNS 2

/* Of a row's self or total. Shares are percentages, and changes percentage points. */
struct diff_measure {
	uint64_t weights[SIDE_COUNT], samples[SIDE_COUNT];
	double squares[SIDE_COUNT];
	double shares[SIDE_COUNT], change;
	struct interval interval; /* if the event has intervals */
};

struct diff_row {
	/* Its names, from one of the sides that have it. */
	const struct row_keys *keys;
	struct histogram_row row;
	size_t rank; /* for ties */
	struct diff_measure columns[DIFF_COLUMNS];
	bool regressed;
};

struct diff_event {
	const struct profile_event *sides[SIDE_COUNT];
	struct moments wholes[SIDE_COUNT];
	uint64_t weights[SIDE_COUNT], samples[SIDE_COUNT]; /* of 100% */
	bool has_intervals;
	VECTOR(struct diff_row) rows; /* largest change first */
};

struct diff {
	char *titles[SIDE_COUNT];
	struct report_options report;

	enum report_order column; /* that orders the rows, and that the gate watches */
	bool has_gate;
	double gate_points;

	struct frame_view views[SIDE_COUNT];
	struct alignment alignment;
	struct row_keys *keys[SIDE_COUNT];
	VECTOR(struct diff_event) events; /* one-event formats show the first */
	size_t rows_compared;		  /* in all events, with those under the percent limit */
};

static inline bool diff_beyond_noise(const struct diff_event *event,
				     const struct diff_measure *measure)
{
	return event->has_intervals && (measure->interval.low > 0 || measure->interval.high < 0);
}

static inline bool diff_lacks_counts(const struct diff_event *event)
{
	return event->sides[BEFORE]->info.counts_unknown ||
	       event->sides[AFTER]->info.counts_unknown;
}

bool diff_compares(const struct diff *diff, enum diff_side side, const struct profile_event *event);

/* Fills in the rows of all events. */
void diff_compare_rows(struct diff *diff);

void diff_table(const struct diff *diff, struct screen screen, FILE *out);
void diff_json(const struct diff *diff, FILE *out);
int diff_folded(const struct diff *diff, FILE *out, struct error *err);
