/* The sort keys' part of a row, for every table and JSON report that has one. */
#pragma once

#include "report/histogram.h"
#include "report/json_values.h"

#define COLUMN_GAP 2

struct columns {
	const struct row_keys *row_keys;
	enum sort_key keys[SORT_KEY_COUNT];
	size_t widths[SORT_KEY_COUNT];
	unsigned int count;
	size_t last_width; /* 0: it has no bound */
	bool shortens_names;
};

void columns_init(struct columns *columns, const struct row_keys *keys);
/* Call it for each row before printing any. */
void columns_measure(struct columns *columns, const struct histogram_row *row);
/* Then this, which does nothing for a file or a pipe. The figures before the columns take `used`.
 */
void columns_fit(struct columns *columns, const struct screen *screen, size_t used);

/* Each cell comes after a gap, and no newline follows. */
void columns_print_titles(const struct columns *columns, FILE *out);
void columns_print_row(const struct columns *columns, const struct histogram_row *row, FILE *out);

void columns_put_json(json_t *object, const struct row_keys *keys, const struct histogram_row *row);

const char *sort_key_title(const struct report_options *options, enum sort_key key);
const char *code_mark(enum code_kind kind, enum language language); /* "[k] " */
const char *code_kind_name(enum code_kind kind);		    /* "kernel" */
