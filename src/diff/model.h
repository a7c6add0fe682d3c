/* What a diff holds, for the files that make and write it. */
#pragma once

#include "diff/align.h"
#include "diff/diff.h"
#include "diff/spread.h"
#include "report/amounts.h"
#include "report/flame_diff.h"
#include "report/histogram.h"

/* Indexed by enum report_order. */
#define DIFF_COLUMNS 2

/*
 * Of a row's self or total. Shares are percentages, of their own side or for costs of the old one,
 * and changes are percentage points.
 */
struct diff_measure {
	uint64_t weights[SIDE_COUNT], samples[SIDE_COUNT];
	double squares[SIDE_COUNT];
	struct spread spreads[SIDE_COUNT]; /* of its share in each run */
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
	double costs[SIDE_COUNT];			   /* of a unit of weight */
	struct diff_measure total; /* the cost of all that the filters keep */
	bool has_intervals, total_regressed;
	VECTOR(struct diff_row) rows; /* largest change first */
};

struct diff {
	char *titles[SIDE_COUNT];
	struct report_options report;

	enum report_order column; /* that orders the rows, and that the gate watches */
	bool has_gate, is_absolute;
	uint32_t runs[SIDE_COUNT];
	uint64_t recorded_ns[SIDE_COUNT];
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

double diff_cost_of_weight(const struct diff *diff, const struct profile_event *event,
			   enum diff_side side);
/* Whether both sides are in one unit, and the old one has a total to compare with. */
bool diff_has_cost(const struct diff_event *event);
/* In seconds or counts; for spans, in those per second. */
double diff_cost(const struct diff *diff, const struct diff_event *event, enum diff_side side,
		 uint64_t weight);
struct amount diff_cost_text(const struct diff *diff, const struct diff_event *event,
			     enum diff_side side, uint64_t weight);
const char *diff_cost_unit(const struct diff *diff, const struct diff_event *event);
/* "850 ms to 510 ms per run, -40.0% [-43.1%, -36.9%]", for the caller to free. */
char *diff_total_text(const struct diff *diff, const struct diff_event *event);

/* Adds what makes the comparison doubtful, in the words of notes. */
void diff_list_doubts(const struct diff *diff, notice_list *doubts);

void diff_svg(const struct diff *diff, FILE *out);
void diff_html(const struct diff *diff, FILE *out);
void diff_markdown(const struct diff *diff, FILE *out);
void diff_table(const struct diff *diff, struct screen screen, FILE *out);
void diff_json(const struct diff *diff, FILE *out);
int diff_folded(const struct diff *diff, FILE *out, struct error *err);
