/* Weights in their own unit, and the distribution of timed calls. */
#pragma once

#include "report/histogram.h"
#include "report/json_values.h"

/* NULL for the events whose tables have only shares. The others take that too, and do nothing. */
struct unit_columns *unit_columns_new(const struct row_keys *keys,
				      const struct profile_event *event,
				      const struct histogram *histogram);
void unit_columns_free(struct unit_columns *columns);
DEFINE_AUTO_FREE(unit_columns)

/* Comment lines, with the histogram of the calls. */
void unit_columns_print_header(const struct unit_columns *columns, FILE *out);
size_t unit_columns_width(const struct unit_columns *columns);
/* Each cell comes after a gap. `row` is one of the histogram's. */
void unit_columns_print_titles(const struct unit_columns *columns, FILE *out);
void unit_columns_print_row(const struct unit_columns *columns, const struct histogram_row *row,
			    FILE *out);

/* Adds "latency" to the object of a row, or of the event if that is NULL. */
void unit_columns_put_json(const struct unit_columns *columns, const struct histogram_row *row,
			   json_t *object);

/* The calls of an event in one line, for the caller to free. NULL if it has none. */
char *latency_notice(const struct profile *profile, const struct profile_event *event,
		     const struct report_options *options);
