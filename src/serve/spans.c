/* /report: a span of the history, or two compared, in any format. */
#include <errno.h>
#include <malloc.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "diff/diff.h"
#include "serve/routes.h"
#include "store/times.h"

#define MAX_SUM_MIB 256
#define MAX_LOAD_SECONDS 60

struct query {
	struct exchange *exchange;
	struct span span, base;
	bool compares;
	enum report_format format;
	struct report_options options;
	uint64_t deadline_ns;
};

static int read_query(struct query *query, struct error *err)
{
	const struct exchange *exchange = query->exchange;
	const char *span = exchange_argument(exchange, "span");
	const char *base = exchange_argument(exchange, "base");
	const char *sort = exchange_argument(exchange, "sort");
	const char *value = exchange_argument(exchange, "value");
	const char *frames = exchange_argument(exchange, "frames");
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	query->compares = base;
	query->options = report_options_default();
	gethostname(query->options.host, HOST_NAME_MAX);
	query->options.event = exchange_argument(exchange, "event");
	if (!span)
		return error_usage(err,
				   "name a span, as in /report?span=03:10..03:15 or span=1h..");
	if (span_parse_range(span, now_ns, &query->span, err) < 0 ||
	    (base && span_parse_range(base, now_ns, &query->base, err) < 0) ||
	    (sort && report_parse_sort(sort, &query->options, err) < 0) ||
	    (frames && frame_choice_parse(frames, &query->options.frames, err) < 0) ||
	    (value && report_parse_value(value, &query->options, err) < 0) ||
	    report_parse_format(exchange_argument(exchange, "format") ?: "html", &query->format,
				err) < 0)
		return -1;
	return base ? diff_check_format(query->format, err) : 0;
}

static int check_load(void *context, size_t sum_bytes, struct error *err)
{
	struct query *query = context;

	if (!client_is_there(query->exchange->client))
		return error_set(err, ECANCELED, "the connection is closing");
	if (sum_bytes > (size_t)MAX_SUM_MIB << 20 || monotonic_ns() > query->deadline_ns)
		return refuse(
			query->exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, err,
			"that span needs more than the %d MiB or %d s that the daemon gives a "
			"query: choose a shorter one, or run 'bpfprof report --store'",
			MAX_SUM_MIB, MAX_LOAD_SECONDS);
	return 0;
}

static char *coverage_header(const struct coverage *coverage)
{
	uint64_t gaps_ns = 0;

	vector_for_each(gap, &coverage->gaps)
		gaps_ns += gap->end_ns - gap->start_ns;
	return xasprintf("start=%llu, end=%llu, gaps=%zu, missing=%llu, repeated=%llu, damaged=%zu",
			 coverage->span.start_ns / NS_PER_MS, coverage->span.end_ns / NS_PER_MS,
			 coverage->gaps.size, gaps_ns / NS_PER_MS,
			 coverage->repeated_ns / NS_PER_MS, coverage->unreadable.size);
}

/* `title` becomes the span that is really covered. */
static int load(struct query *query, struct span span, const char *header, struct profile **ret,
		struct time_text *title, struct error *err)
{
	bool saves = format_can(query->format, FORMAT_SAVES);
	struct load_limits limits = {
		.merge = { .forget_tid = !saves && !report_has_key(&query->options, SORT_TID),
			   .forget_cpu = !saves && !report_has_key(&query->options, SORT_CPU) },
		.check = check_load,
		.context = query,
	};
	auto_coverage struct coverage coverage = { 0 };

	if (store_load_within(daemon_store(query->exchange->site->daemon), span, &limits, ret,
			      &coverage, err) < 0)
		return -1;
	exchange_add_header(query->exchange, header, coverage_header(&coverage));
	*title = span_text(coverage.span);
	return 0;
}

static int write_report(struct query *query, FILE *out, struct error *err)
{
	auto_free(profile) struct profile *before = NULL, *after = NULL;
	auto_free(diff) struct diff *diff = NULL;
	struct time_text before_title, after_title;

	query->deadline_ns = monotonic_ns() + MAX_LOAD_SECONDS * NS_PER_SECOND;
	if (load(query, query->span, "Bpfprof-Covers", &after, &after_title, err) < 0)
		return -1;
	if (!query->compares)
		return report_write(after, &query->options, query->format, out, err);
	if (load(query, query->base, "Bpfprof-Base-Covers", &before, &before_title, err) < 0 ||
	    diff_new(&(struct diff_input){ before, .title = before_title.text },
		     &(struct diff_input){ after, .title = after_title.text },
		     &(struct diff_options){ .report = &query->options }, &diff, err) < 0)
		return -1;
	return diff_write(diff, query->format, (struct screen){ 0 }, out, err);
}

int route_report(struct exchange *exchange, struct error *err)
{
	struct query query = { .exchange = exchange };

	if (read_query(&query, err) < 0 ||
	    gate_enter(&exchange->site->reports, exchange->client, err) < 0)
		return -1;

	int result = write_report(&query, exchange->body, err);

	/* Else each connection's arena would keep the memory of its largest report. */
	malloc_trim(0);
	gate_leave(&exchange->site->reports);
	if (result < 0)
		return -1;
	exchange->type = format_info(query.format)->media_type;
	if (format_can(query.format, FORMAT_DOWNLOAD))
		exchange_add_header(exchange, "Content-Disposition",
				    xasprintf("attachment; filename=\"profile%s\"",
					      format_info(query.format)->suffixes[0]));
	return 0;
}
