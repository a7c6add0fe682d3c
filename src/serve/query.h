/* What all questions about the history have in common: a span, an event, filters and limits. */
#pragma once

#include "report/report.h"
#include "serve/exchange.h"

struct query {
	struct exchange *exchange;
	uint64_t now_ns;
	struct span span;
	struct report_options options;
	bool use_digests;
	uint64_t deadline_ns;
};

/* Reads `span`, `event`, `label` and `coarse`. Without `default_span` the first is required. */
int query_read(struct query *query, struct exchange *exchange, const char *default_span,
	       struct error *err);

/* Whether the key of one of the label filters is one that digests keep. */
bool digests_can_filter(const char *filter);

typedef int query_answer(struct query *query, struct error *err);

/* Waits for its turn at the gate, from which on its time counts. */
int query_run(struct query *query, struct gate *gate, query_answer *answer, struct error *err);

/* For a load, with the query as its context: fails once the query has had its time or memory, or
 * nobody waits for it. */
int query_check(void *context, size_t bytes, struct error *err);

static inline const struct store *query_store(const struct query *query)
{
	return daemon_store(query->exchange->site->daemon);
}
