/* Turns a profile into text. Commands write reports through report/output.h. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"
#include "report/format_table.h"
#include "report/frame_view.h"
#include "report/screen.h"
#include "symbol/search_options.h"

#define MAX_LABEL_SORT_KEYS 6
#define LABEL_KEY_SIZE 256
#define MAX_LABEL_FILTERS 32

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_DSO,
	SORT_SYMBOL,
	SORT_CPU,
	SORT_CGROUP,
	SORT_UNIT,
	SORT_CONTAINER,
	SORT_PARENT,
	SORT_SRCLINE,
	SORT_LANGUAGE,
	SORT_TIME,
	SORT_CMDLINE,
	SORT_CALLER,
	SORT_WAIT, /* it and the next two are short for a label's key */
	SORT_LOCK,
	SORT_DATA,
	SORT_LABEL, /* and those that follow: by report_options.label_keys */
	SORT_KEY_COUNT = SORT_LABEL + MAX_LABEL_SORT_KEYS,
};

enum report_order {
	ORDER_TOTAL,
	ORDER_SELF
};
enum report_value {
	VALUE_PERIOD,
	VALUE_SAMPLES
};

enum graph_kind {
	GRAPH_NONE,
	GRAPH_GRAPH,   /* a tree, in shares of the event */
	GRAPH_FLAT,    /* whole stacks, one after another */
	GRAPH_FRACTAL, /* a tree, in shares of the branch above */
};

/* perf's names, which say what comes first. */
enum graph_order {
	GRAPH_ORDER_DEFAULT, /* caller with children, else callee */
	GRAPH_ORDER_CALLER,
	GRAPH_ORDER_CALLEE,
};

struct graph_options {
	enum graph_kind kind;
	enum graph_order order;
	double min_percent;
};

#define DEFAULT_SUM_BYTES (256 << 20)
#define DEFAULT_PARENT "^sys_|^do_page_fault"

enum task_filter {
	FILTER_PIDS,
	FILTER_TIDS,
	FILTER_CGROUPS,
	FILTER_UNITS,
	FILTER_CONTAINERS,
	TASK_FILTERS,
};

/* Which samples are shown (report/selection.h). NULL lets all pass. */
struct report_filters {
	const char *comms, *dsos, *symbols;    /* names between commas */
	const char *tasks[TASK_FILTERS];       /* as task_filter_parse() checked them */
	const char *focus, *ignore;	       /* valid extended regular expressions */
	const char *labels[MAX_LABEL_FILTERS]; /* as report_parse_label() checked them */
	bool exclude_other;		       /* -x */
	bool relative;			       /* 100% is what passes, not the whole event */
};

/* Its strings are borrowed. */
struct report_options {
	enum sort_key keys[SORT_KEY_COUNT]; /* in the order of their columns, none twice */
	unsigned int key_count;
	char label_keys[MAX_LABEL_SORT_KEYS][LABEL_KEY_SIZE]; /* each "label:KEY" */
	bool keys_chosen;   /* by the user: the table then keeps columns that say nothing */
	const char *parent; /* a valid extended regular expression; NULL for DEFAULT_PARENT */
	struct report_filters filters;
	const char *time_ranges; /* as time_ranges_check() accepts them, or NULL */
	uint64_t quantum_ns;	 /* unless 0, slices are widened to this */
	uint64_t recorded_ns;	 /* of a span of history, without its gaps; else 0 */
	struct graph_options graph;
	enum report_order order;
	bool children;	      /* false: self alone, and ordered by it */
	double percent_limit; /* hides rows whose total, or self without children, is below it */
	bool show_samples;    /* -n */
	const char *event;    /* for one-event formats, borrowed; NULL for the first */
	enum report_value value;
	bool side_by_side;    /* one table for all events */
	const char *ratio;    /* "A/B", or NULL */
	bool counts;	      /* adds the block of report/counts.h */
	bool counts_only;     /* the table or JSON is that block alone, as for stat */
	bool intervals;	      /* the report is one of a series */
	size_t max_sum_bytes; /* for a sum of intervals, which folds its rarest stacks beyond it */
	enum frame_choice frames;
	const char *hidden, *collapsed; /* valid extended regular expressions, or NULL */
	struct search_options search;	/* for the outputs that read binaries */
	char host[HOST_NAME_MAX + 1];	/* where the samples were taken, or "" */
	bool inline_frames;
	bool join_inlined; /* a function is one row, inlined or not */
	bool demangle;
	bool full_names, no_pager, browses; /* on a terminal */
	struct screen screen;		    /* outputs_write() decides this for each output */
};

struct report_options report_options_default(void);

bool report_has_key(const struct report_options *options, enum sort_key key);

static inline bool report_changes_frames(const struct report_options *options)
{
	return options->frames || options->hidden || options->collapsed;
}

/* Whether the report shows anything that comes from DWARF: inlined frames or source lines. */
bool report_needs_lines(const struct report_options *options);

/* Parsers of option values. They ignore letter case, and their errors are usage errors. */
int report_parse_sort(const char *text, struct report_options *options, struct error *err);
int report_parse_order(const char *text, struct report_options *options, struct error *err);
int report_parse_value(const char *text, struct report_options *options, struct error *err);
int report_parse_percent_limit(const char *text, struct report_options *options, struct error *err);
int report_parse_percentage(const char *text, struct report_options *options, struct error *err);
int report_parse_graph(const char *text, struct report_options *options, struct error *err);
/* KEY=VALUE, KEY!=VALUE or KEY. The text is borrowed. */
int report_parse_label(const char *text, struct report_options *options, struct error *err);
/* Also adds the sort key. */
int report_parse_parent(const char *text, struct report_options *options, struct error *err);
int report_parse_quantum(const char *text, uint64_t *quantum_ns, struct error *err);
int report_parse_format(const char *text, enum report_format *format, struct error *err);
int report_format_of_path(const char *path, enum report_format *format, struct error *err);

/* The name that -s and JSON use. */
const char *sort_key_name(const struct report_options *options, enum sort_key key);
/* The KEY of label:KEY; NULL for other sort keys. */
const char *sort_key_open_label(const struct report_options *options, enum sort_key key);

/* How a sort key reads one of a sample's labels. */
struct label_column {
	const char *label;
	bool is_id;	     /* a number; otherwise a text */
	bool follows_cgroup; /* where the cgroup is known, its absence means "none" */
};

/* NULL for the keys that describe code, and for label:KEY. */
const struct label_column *sort_key_label(enum sort_key key);

/* Finds an event by its real or requested name, with or without modifiers; NULL is the first. */
int report_find_event(const struct profile *profile, const char *name,
		      const struct profile_event **event, struct error *err);

/* Finds the two events of "A/B". */
int report_find_ratio(const struct profile *profile, const char *text,
		      const struct profile_event *pair[2], struct error *err);

/* Errors of the stream are left in it, for the caller to name. */
int report_write(const struct profile *profile, const struct report_options *options,
		 enum report_format format, FILE *out, struct error *err);
