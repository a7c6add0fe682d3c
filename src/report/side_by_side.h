/* The rows of all events, joined by their keys, and the ratio of two of them. */
#pragma once

#include "report/histogram.h"

struct side_by_side {
	uint32_t event_count;
	struct histogram **histograms; /* by event, without the percent limit */
	/*
	 * For each row that reaches the limit in some event, a cell for each event. They come in
	 * the first event's order; what that lacks, in the second's, and so on.
	 */
	VECTOR(struct histogram_row) cells;
	size_t row_count;

	bool has_ratio;
	uint32_t above, below; /* the ratio's events */
	double scale;	       /* makes up for multiplexing */
	bool totals_compare;   /* not if only one of the two has stacks */
};

int side_by_side_new(const struct row_keys *keys, struct side_by_side **ret, struct error *err);
void side_by_side_free(struct side_by_side *table);
DEFINE_AUTO_FREE(side_by_side)

static inline const struct histogram_row *side_by_side_row(const struct side_by_side *table,
							   size_t row)
{
	return &table->cells.items[row * table->event_count];
}

/* These are NAN where there is nothing to divide by. */
double side_by_side_self_ratio(const struct side_by_side *table, const struct histogram_row *cells);
double side_by_side_total_ratio(const struct side_by_side *table,
				const struct histogram_row *cells);
double side_by_side_overall_ratio(const struct side_by_side *table);
