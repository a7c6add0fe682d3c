/*
 * Self and total weights under the sort keys. A row is a pair: a group of samples (comm, pid, tid,
 * cpu, cgroup, unit, container, and the stack's parent) and a piece of code (dso, symbol, srcline).
 * Their numbers are the same in all events.
 */
#pragma once

#include "base/vector.h"
#include "report/selection.h"

struct histogram_row {
	uint32_t group, code;
	uint32_t depth; /* the nearest that it comes to a root */
	/* Weights under --value. Without children, the totals are the self values. */
	uint64_t self, total;
	uint64_t self_samples, total_samples;
};

struct histogram {
	VECTOR(struct histogram_row) rows; /* filtered, and in an order that ids do not affect */
	uint64_t weight;		   /* 100% */
	struct selection *selection;	   /* the samples that it was made of */
};

/* A row's value under one key. */
struct key_value {
	const char *text;	/* NULL if it is a number */
	int32_t number;		/* may be TASK_UNKNOWN */
	enum code_kind kind;	/* of a symbol; JIT code counts as user code */
	bool inlined;		/* of a symbol */
	enum language language; /* of a symbol */
};

/* What the histograms of one profile share. The profile and the options must outlive it. */
struct row_keys *row_keys_new(const struct profile *profile, const struct report_options *options);
void row_keys_free(struct row_keys *keys);
DEFINE_AUTO_FREE(row_keys)

struct key_value row_value(const struct row_keys *keys, const struct histogram_row *row,
			   enum sort_key key);

const struct profile *row_keys_profile(const struct row_keys *keys);
const struct report_options *row_keys_options(const struct row_keys *keys);
/* Labelled with codes, which are below row_keys_code_count(). */
const struct sites *row_keys_sites(const struct row_keys *keys);
uint32_t row_keys_code_count(const struct row_keys *keys);
uint32_t row_keys_group(const struct row_keys *keys, const struct profile_sample *sample);

/*
 * The indexes of the selection's samples, group by group, and with `by_stack` in the tree's order
 * within each. The caller frees them.
 */
uint32_t *row_keys_order(const struct row_keys *keys, const struct selection *selection,
			 bool by_stack);

/* Applies the filters and the percent limit. */
struct histogram *histogram_new(const struct row_keys *keys, const struct profile_event *event);
/* The same without the percent limit. */
struct histogram *histogram_new_whole(const struct row_keys *keys,
				      const struct profile_event *event);
void histogram_free(struct histogram *histogram);
DEFINE_AUTO_FREE(histogram)

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}
