/* -s caller: the innermost function of a stack that is the program's own. */
#pragma once

#include "base/intern.h"
#include "report/sites.h"

/* For each node, the name's id in `names`. The caller frees the result. */
uint32_t *callers_of_nodes(const struct profile *profile, const struct report_options *options,
			   struct intern *names);
