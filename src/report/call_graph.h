/* The call graphs of a histogram's rows. Nothing here prints to a report. */
#pragma once

#include "report/histogram.h"

struct graph_function {
	const char *symbol;
	const char *shown; /* safe for a terminal, and marked if inlined */
	enum code_kind kind;
	bool inlined;
};

/* Functions that follow each other in all the samples that come this way. */
struct graph_branch {
	const uint32_t *functions; /* for call_graphs_function() */
	uint32_t length;
	uint32_t level; /* 0 for a root, and for every stack of a flat graph */
	bool last;	/* of the branches that are shown beside it */
	uint64_t weight;
	uint64_t above; /* the weight of the branch that it leaves, or of the row */
};

typedef VECTOR(struct graph_branch) branch_list;

/* Follows the keys' graph options. The keys must outlive it. */
struct call_graphs *call_graphs_new(const struct row_keys *keys, const struct histogram *histogram);
void call_graphs_free(struct call_graphs *graphs);
DEFINE_AUTO_FREE(call_graphs)

/*
 * Replaces `branches`: each is followed by those that leave it, the heaviest first. Their functions
 * last until the next call.
 */
void call_graphs_of_row(struct call_graphs *graphs, const struct histogram_row *row,
			branch_list *branches);

const struct graph_function *call_graphs_function(const struct call_graphs *graphs, uint32_t id);
