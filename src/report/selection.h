/*
 * The samples that pass the filters. Every format starts here, and names their frames through
 * report/sites.h, so that all show the same.
 */
#pragma once

#include "report/sites.h"

#define NO_PARENT_NAME "[other]"

struct selection {
	VECTOR(struct profile_sample) samples; /* their weights follow --value */
	uint64_t weight, count;		       /* of these samples */
	uint64_t unfiltered;		       /* the event's weight */
	uint64_t whole; /* 100%: `unfiltered`, or `weight` under --percentage relative */
};

struct selection *selection_new(const struct profile *profile, const struct profile_event *event,
				const struct report_options *options);
void selection_free(struct selection *selection);
DEFINE_AUTO_FREE(selection)

/* Whether any filter is set. The percent limit is none: it is each format's to apply. */
bool selection_is_filtered(const struct report_options *options);

/* Notes on stderr each name or pattern that matches nothing. Call it once for all outputs. */
void selection_note_unmatched(const struct profile *profile, const struct report_options *options);

/* For each stack, the matching function nearest its leaf, or NULL. The caller frees the array. */
const char **selection_parents(const struct profile *profile, const struct report_options *options);

int selection_check_pattern(const char *option, const char *pattern, struct error *err);
