/* Reports from a daemon's store: the options that choose a span, and loading it. */
#pragma once

#include "cli/options.h"

/* --store, --since and --until, for report; --store alone, for diff. */
extern const struct option_group history_option_group, store_option_group;

/* Whether any of those options was given. */
bool history_wanted(const struct settings *settings);

/* Loads the span of --since and --until, and notes what it really covers. */
int history_load(struct settings *settings, struct profile **ret, struct error *err);

/* The same for an operand SINCE..UNTIL. `role`, such as "old", starts the note. `*recorded_ns`
 * leaves out the gaps. */
int history_load_range(const struct settings *settings, const char *range, const char *role,
		       struct profile **ret, uint64_t *recorded_ns, struct error *err);
/* Spans grow to whole pieces of the store, so two that were asked for apart may share one. */
void history_note_overlap(const struct profile *before, const struct profile *after);
