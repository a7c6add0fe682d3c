#include "serve/query.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "digest/reduced.h"
#include "store/times.h"

#define MAX_SUM_MIB 256
#define MAX_LOAD_SECONDS 60

struct label_reader {
	struct report_options *options;
	struct error *err;
	int result;
};

static enum MHD_Result read_label(void *context, enum MHD_ValueKind kind __attribute__((unused)),
				  const char *name, const char *value)
{
	struct label_reader *reader = context;

	if (!strcmp(name, "label"))
		reader->result = report_parse_label(value ?: "", reader->options, reader->err);
	return reader->result < 0 ? MHD_NO : MHD_YES;
}

bool digests_can_filter(const char *filter)
{
	filter += strspn(filter, BLANKS);

	auto_mem char *key = xstrndup(filter, strcspn(filter, "!=" BLANKS));

	return digests_have_key(key);
}

int query_read(struct query *query, struct exchange *exchange, const char *default_span,
	       struct error *err)
{
	const char *span = exchange_argument(exchange, "span") ?: default_span;
	const char *coarse = exchange_argument(exchange, "coarse") ?: "0";
	struct label_reader reader = { &query->options, err, 0 };

	*query = (struct query){ .exchange = exchange,
				 .now_ns = clock_ns(CLOCK_REALTIME),
				 .options = report_options_default(),
				 .use_digests = !strcmp(coarse, "1") };
	gethostname(query->options.host, HOST_NAME_MAX);
	query->options.event = exchange_argument(exchange, "event");
	query->options.filters.relative = true;
	if (!span)
		return error_usage(err, "name a span, as in %.20s?span=03:10..03:15 or span=1h..",
				   exchange->path);
	if (!query->use_digests && strcmp(coarse, "0") != 0)
		return error_usage(err, "bad value '%.100s': coarse takes 1 or 0", coarse);
	exchange->site->mhd.get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND,
						  read_label, &reader);
	for (size_t i = 0; i < MAX_LABEL_FILTERS && query->options.filters.labels[i]; i++)
		query->use_digests &= digests_can_filter(query->options.filters.labels[i]);
	return reader.result ?: span_parse_range(span, query->now_ns, &query->span, err);
}

int query_run(struct query *query, struct gate *gate, query_answer *answer, struct error *err)
{
	if (gate_enter(gate, query->exchange->client, err) < 0)
		return -1;
	query->deadline_ns = monotonic_ns() + MAX_LOAD_SECONDS * NS_PER_SECOND;

	int result = answer(query, err);

	/* Else each connection's arena would keep the memory of its largest answer. */
	malloc_trim(0);
	gate_leave(gate);
	return result;
}

int query_check(void *context, size_t bytes, struct error *err)
{
	struct query *query = context;

	if (!client_is_there(query->exchange->client))
		return error_set(err, ECANCELED, "the connection is closing");
	if (bytes > (size_t)MAX_SUM_MIB << 20 || monotonic_ns() > query->deadline_ns)
		return refuse(
			query->exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, err,
			"that span needs more than the %d MiB or %d s that the daemon gives a "
			"query: choose a shorter one, or run 'bpfprof report --store'",
			MAX_SUM_MIB, MAX_LOAD_SECONDS);
	return 0;
}
