/* Adds activity up into a timeline's bars: one event, split by the values of one key. */
#pragma once

#include "base/intern.h"
#include "digest/activity.h"
#include "report/report.h"

/* What one value of the key did: its rate times the seconds. */
struct bar_part {
	uint32_t group;
	double amount;
};

typedef VECTOR(struct bar_part) part_list; /* a group may come more than once */

/* Made of whole windows. Times are in milliseconds. */
struct bar {
	uint64_t start, end, recorded;
	uint64_t samples, lost, weight;
	part_list parts;
	/* Its busiest window, which a mean would hide. */
	uint64_t peak_start, peak_end;
	double peak_rate;
	part_list peak_parts;
};

struct bar_group {
	double amount;
	double peak_rate; /* in any one window */
	char *command;	  /* of a process */
	size_t bar, part; /* its latest part, if `bar` is not 0; both count from 1 */
};

struct seen_event {
	char *unit, *rate_unit;
	span_list spans; /* in no order */
};

struct bars {
	/* The caller sets these. Without an event or a key, the first activity decides. */
	struct span span;
	const char *wanted_event;
	const char *key;
	struct report_filters filters; /* only the labels count */

	uint64_t first_slot, slot_ms;
	VECTOR(struct bar) slots; /* empty ones have recorded nothing */
	struct intern values;
	VECTOR(struct bar_group) groups; /* by value */
	struct intern event_names;
	VECTOR(struct seen_event) events; /* by name */
	bool has_event;
	uint32_t event;
	struct intern keys;
};

/* `extent` is the part of the span that has history. */
void bars_init(struct bars *bars, struct span extent);
void bars_deinit(struct bars *bars);
/* Roughly its memory, which grows with the values: a week can have millions of processes. */
size_t bars_bytes(const struct bars *bars);

void bars_add(struct bars *bars, const Digest__Activity *activity);
/* With what its name says: the first event's totals, whichever that was. */
void bars_add_unread(struct bars *bars, const struct piece *piece);

/* Joins it to the last, if they touch. */
void spans_add(span_list *spans, struct span span);
