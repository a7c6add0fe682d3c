/* Turns a profile into text. Commands write reports through report/output.h. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_DSO,
	SORT_SYMBOL,
	SORT_CPU,
	SORT_CGROUP,
	SORT_KEY_COUNT,
};

enum report_order {
	ORDER_TOTAL,
	ORDER_SELF
};
enum report_value {
	VALUE_PERIOD,
	VALUE_SAMPLES
};
enum report_format {
	FORMAT_NONE,
	FORMAT_TABLE,
	FORMAT_FOLDED,
	FORMAT_JSON,
	FORMAT_PPROF,
	FORMAT_HTML,
	FORMAT_SVG,
	FORMAT_SPEEDSCOPE,
};

struct report_options {
	enum sort_key keys[SORT_KEY_COUNT]; /* in the order of their columns, none twice */
	unsigned int key_count;
	enum report_order order;
	bool children;	      /* false: self alone, and ordered by it */
	double percent_limit; /* hides rows whose total, or self without children, is below it */
	bool show_samples;    /* -n */
	const char *event;    /* for one-event formats, borrowed; NULL for the first */
	enum report_value value;
	bool inline_frames;
	bool demangle;
	bool colour; /* outputs_write() decides this for each output */
};

struct report_options report_options_default(void);

/* Parsers of option values. They ignore letter case, and their errors are usage errors. */
int report_parse_sort(const char *text, struct report_options *options, struct error *err);
int report_parse_order(const char *text, struct report_options *options, struct error *err);
int report_parse_value(const char *text, struct report_options *options, struct error *err);
int report_parse_percent_limit(const char *text, struct report_options *options, struct error *err);
int report_parse_format(const char *text, enum report_format *format, struct error *err);
int report_format_of_path(const char *path, enum report_format *format, struct error *err);

/* The name that -s and JSON use. */
const char *sort_key_name(enum sort_key key);

/* Finds an event by its real or requested name, with or without modifiers; NULL is the first. */
int report_find_event(const struct profile *profile, const char *name,
		      const struct profile_event **event, struct error *err);

/* Errors of the stream are left in it, for the caller to name. */
int report_write(const struct profile *profile, const struct report_options *options,
		 enum report_format format, FILE *out, struct error *err);
