/* A row's call graph, drawn as perf draws it. */
#pragma once

#include "report/call_graph.h"

/* `whole` is the histogram's 100%. Prints nothing if no branch is large enough. */
void graph_print(struct call_graphs *graphs, const struct histogram_row *row, enum graph_kind kind,
		 uint64_t whole, bool shortens_names, FILE *out);
