/* The rows of a report over a store's time: the cores that each used, or its events a second. */
#pragma once

#include <jansson.h>

#include "base/intern.h"
#include "report/amounts.h"
#include "store/store.h"

struct series_amount {
	double self, total;
};

struct series_row {
	json_t *keys; /* as in a JSON report */
	struct series_amount sum;
	struct series_amount *steps; /* rates, times the seconds that are covered */
};

/* What the daemon's page adds to a report's options. */
struct series_query {
	const char *
		symbol; /* unless NULL, only this function has rows; as text_printable() gives it */
	bool use_digests; /* those that are no longer than a step */
	/* If set, it is asked before each piece, and its failure is the load's. */
	int (*check)(void *context, size_t bytes, struct error *err);
	void *context;
};

struct series {
	struct series_query query;
	const struct report_options *options;
	char *event;
	struct rate_unit unit;
	uint64_t start_ns, step_ns;
	size_t step_count;
	double *covered_ns; /* by step; 0 in a gap */
	uint64_t lost;
	uint64_t folded; /* samples whose callees are unknown */
	uint64_t longest_piece_ns;
	double weight; /* 100% */

	struct intern ids;
	VECTOR(struct series_row) rows; /* in the report's order, without those under its limit */
};

/* The step is options->quantum_ns, or else a round one that suits the span. */
int series_load(const struct store *store, struct span span, const struct report_options *options,
		struct series_query query, struct series **ret, struct error *err);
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
