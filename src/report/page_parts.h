/* What the page needs to choose among a tree's samples: their tasks, labels and times. */
#pragma once

#include <jansson.h>

#include "report/flame_tree.h"

/* Whether the profile has slices, or labels beside those of tasks. */
bool page_has_parts(const struct profile *profile);

/* Writes an object as page/parts.js describes it. `print_json` takes over its value. */
void page_print_parts(const struct flame_tree *tree, const struct flame_side *side,
		      const struct report_options *options,
		      void (*print_json)(json_t *value, FILE *out), FILE *out);
