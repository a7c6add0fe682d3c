/* What the page needs to choose among a tree's samples: their tasks, labels and times. */
#pragma once

#include "report/flame_tree.h"

/* Whether the profile has slices, or labels beside those of tasks. */
bool page_has_parts(const struct profile *profile);

/* Writes an object as page/parts.js describes it. */
void page_print_parts(const struct flame_tree *tree, const struct flame_side *side,
		      const struct report_options *options, FILE *out);
