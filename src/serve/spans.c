/* /report: a span of the history, or two compared, in any format. */
#include "base/alloc.h"
#include "base/clock.h"
#include "diff/diff.h"
#include "digest/reduced.h"
#include "profile/difference.h"
#include "serve/query.h"
#include "serve/routes.h"
#include "store/times.h"

struct report_query {
	struct query query; /* first, so that it stands for the whole */
	struct span base;
	bool compares;
	enum report_format format;
};

struct side {
	struct profile *profile;
	struct time_text title;
	uint64_t recorded_ns;
};

static void side_deinit(struct side *side)
{
	profile_free(side->profile);
}

static bool digests_can_sort(const struct report_options *options)
{
	for (unsigned int i = 0; i < options->key_count; i++) {
		enum sort_key key = options->keys[i];
		const char *label = sort_key_label(key) ? sort_key_label(key)->label
							: sort_key_open_label(options, key);

		if (key == SORT_SRCLINE || key == SORT_TIME || (label && !digests_have_key(label)))
			return false;
	}
	return true;
}

static int read_query(struct report_query *report, struct exchange *exchange, struct error *err)
{
	struct query *query = &report->query;
	const char *base = exchange_argument(exchange, "base");
	const char *sort = exchange_argument(exchange, "sort");
	const char *value = exchange_argument(exchange, "value");
	const char *frames = exchange_argument(exchange, "frames");

	report->compares = base;
	if (query_read(query, exchange, NULL, err) < 0 ||
	    (base && span_parse_range(base, query->now_ns, &report->base, err) < 0) ||
	    (sort && report_parse_sort(sort, &query->options, err) < 0) ||
	    (frames && frame_choice_parse(frames, &query->options.frames, err) < 0) ||
	    (value && report_parse_value(value, &query->options, err) < 0) ||
	    report_parse_format(exchange_argument(exchange, "format") ?: "html", &report->format,
				err) < 0)
		return -1;
	query->use_digests &= digests_can_sort(&query->options);
	return base && report->format != FORMAT_PPROF ? diff_check_format(report->format, err) : 0;
}

static char *coverage_header(const struct coverage *coverage)
{
	uint64_t gaps_ns = 0;

	vector_for_each(gap, &coverage->gaps)
		gaps_ns += gap->end_ns - gap->start_ns;
	return xasprintf(
		"start=%llu, end=%llu, gaps=%zu, missing=%llu, repeated=%llu, damaged=%zu, digests=%zu",
		coverage->span.start_ns / NS_PER_MS, coverage->span.end_ns / NS_PER_MS,
		coverage->gaps.size, gaps_ns / NS_PER_MS, coverage->repeated_ns / NS_PER_MS,
		coverage->unreadable.size, coverage->digests);
}

static bool can_forget(const struct report_query *report, enum sort_key key)
{
	const struct report_options *options = &report->query.options;

	for (size_t i = 0; i < MAX_LABEL_FILTERS && options->filters.labels[i]; i++) {
		if (!digests_can_filter(options->filters.labels[i]))
			return false;
	}
	return !format_can(report->format, FORMAT_SAVES) && !report_has_key(options, key);
}

static int load(struct report_query *report, struct span span, const char *header,
		struct side *side, struct error *err)
{
	struct query *query = &report->query;
	struct load_limits limits = {
		.merge = { .forget_tid = can_forget(report, SORT_TID),
			   .forget_cpu = can_forget(report, SORT_CPU) },
		.use_digests = query->use_digests,
		.check = query_check,
		.context = query,
	};
	auto_coverage struct coverage coverage = { 0 };

	if (store_load_within(query_store(query), span, &limits, &side->profile, &coverage, err) <
	    0)
		return -1;
	exchange_add_header(query->exchange, header, coverage_header(&coverage));
	side->recorded_ns = coverage_recorded_ns(&coverage);
	/* A page's reader may be in another zone than we are. */
	if (report->format != FORMAT_HTML)
		side->title = span_text(coverage.span);
	return 0;
}

static int write_comparison(const struct report_query *report, const struct side *before,
			    const struct side *after, struct error *err)
{
	const struct report_options *options = &report->query.options;
	FILE *out = report->query.exchange->body;
	auto_free(diff) struct diff *diff = NULL;
	const struct profile_event *old, *new;

	if (report->format == FORMAT_PPROF) {
		if (report_find_event(after->profile, options->event, &new, err) < 0 ||
		    report_find_event(before->profile, new->info.name, &old, err) < 0)
			return -1;
		profile_write_difference(before->profile, old, after->profile, new, out);
		return 0;
	}
	if (diff_new(&(struct diff_input){ before->profile, before->title.text,
					   before->recorded_ns },
		     &(struct diff_input){ after->profile, after->title.text, after->recorded_ns },
		     &(struct diff_options){ .report = options }, &diff, err) < 0)
		return -1;
	return diff_write(diff, report->format, (struct screen){ 0 }, out, err);
}

static int write_report(struct query *query, struct error *err)
{
	struct report_query *report = (struct report_query *)query;
	__attribute__((cleanup(side_deinit))) struct side before = { .title = { "Before" } },
							  after = { .title = { "After" } };

	if (load(report, query->span, "Bpfprof-Covers", &after, err) < 0)
		return -1;
	if (report->compares)
		return load(report, report->base, "Bpfprof-Base-Covers", &before, err)
			       ?: write_comparison(report, &before, &after, err);
	query->options.recorded_ns = after.recorded_ns;
	return report_write(after.profile, &query->options, report->format, query->exchange->body,
			    err);
}

int route_report(struct exchange *exchange, struct error *err)
{
	struct report_query report;

	if (read_query(&report, exchange, err) < 0 ||
	    query_run(&report.query, &exchange->site->reports, write_report, err) < 0)
		return -1;
	exchange->type = format_info(report.format)->media_type;
	if (format_can(report.format, FORMAT_DOWNLOAD))
		exchange_add_header(exchange, "Content-Disposition",
				    xasprintf("attachment; filename=\"profile%s\"",
					      format_info(report.format)->suffixes[0]));
	return 0;
}
