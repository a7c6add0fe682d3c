/*
 * The samples that pass the filters. Every format starts here, and names their frames through
 * report/sites.h, so that all show the same.
 */
#pragma once

#include "base/intern.h"
#include "report/sites.h"

#define NO_PARENT_NAME "[other]"

struct selection {
	struct {
		const struct profile_sample *items;
		size_t size;
	} samples;		     /* their weights follow --value */
	struct profile_sample *copy; /* NULL if they are the event's */
	uint32_t *origins;	     /* of the copies */
	uint64_t weight, count;	     /* of these samples */
	uint64_t unfiltered;	     /* the event's weight */
	uint64_t whole; /* 100%: `unfiltered`, or `weight` under --percentage relative */
};

struct selection *selection_new(const struct profile *profile, const struct profile_event *event,
				const struct report_options *options);
void selection_free(struct selection *selection);
DEFINE_AUTO_FREE(selection)

/* The index among the event's samples. */
static inline size_t selection_origin(const struct selection *selection, size_t index)
{
	return selection->origins ? selection->origins[index] : index;
}

/* Whether any filter is set. The percent limit is none: it is each format's to apply. */
bool selection_is_filtered(const struct report_options *options);

/* Notes on stderr each name or pattern that matches nothing. Call it once for all outputs. */
void selection_note_unmatched(const struct profile *profile, const struct report_options *options);

/* For each node, the nearest matching function, as an id in `names`. The caller frees the array. */
uint32_t *selection_parents(const struct profile *profile, const struct report_options *options,
			    struct intern *names);

int selection_check_pattern(const char *option, const char *pattern, struct error *err);
