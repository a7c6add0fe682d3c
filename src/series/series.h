/* The rows of a report over a store's time: the cores that each used, or its events a second. */
#pragma once

#include <jansson.h>

#include "base/intern.h"
#include "report/report.h"
#include "store/store.h"

struct series_amount {
	double self, total;
};

struct series_row {
	json_t *keys; /* as in a JSON report */
	struct series_amount sum;
	struct series_amount *steps; /* weights */
};

struct series {
	const struct report_options *options;
	char *event, *unit; /* of the rates */
	double unit_ns;	    /* a rate is a weight in so much time */
	uint64_t start_ns, step_ns;
	size_t step_count;
	double *covered_ns; /* by step; 0 in a gap */
	uint64_t lost;
	uint64_t longest_piece_ns;
	double weight; /* 100% */

	struct intern ids;
	VECTOR(struct series_row) rows; /* in the report's order, without those under its limit */
};

/* The step is options->quantum_ns, or else a round one that suits the span. */
int series_load(const struct store *store, struct span span, const struct report_options *options,
		struct series **ret, struct error *err);
void series_free(struct series *series);
DEFINE_AUTO_FREE(series)

/* The column that rows are ordered by. */
static inline bool series_shows_self(const struct series *series)
{
	return series->options->order == ORDER_SELF || !series->options->children;
}

/* An output_writer for the formats with FORMAT_SERIES. */
int series_write(const void *subject, enum report_format format, struct screen screen, FILE *out,
		 struct error *err);
