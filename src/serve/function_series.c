/* /series: one function's rate over time, as `report --series --format json` has it. */
#include "series/series.h"
#include "serve/query.h"
#include "serve/routes.h"

static int write_series(struct query *query, struct error *err)
{
	auto_free(series) struct series *series = NULL;
	struct series_query asked = { .symbol = exchange_argument(query->exchange, "function"),
				      .use_digests = query->use_digests,
				      .check = query_check,
				      .context = query };

	if (series_load(query_store(query), query->span, &query->options, asked, &series, err) < 0)
		return -1;
	return series_write(series, FORMAT_JSON, (struct screen){ 0 }, query->exchange->body, err);
}

int route_series(struct exchange *exchange, struct error *err)
{
	const char *step = exchange_argument(exchange, "step");
	struct query query;

	if (query_read(&query, exchange, NULL, err) < 0 ||
	    report_parse_sort("dso,symbol", &query.options, err) < 0 ||
	    (step && report_parse_quantum(step, &query.options.quantum_ns, err) < 0))
		return -1;
	if (!exchange_argument(exchange, "function"))
		return error_usage(err, "name a function, as in /series?span=1h..&function=main");
	query.options.join_inlined = true;
	query.options.percent_limit = 0;
	exchange->type = JSON_TYPE;
	return query_run(&query, &exchange->site->series, write_series, err);
}
