/* /timeline: who was how busy, over time. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/clock.h"
#include "digest/reduced.h"
#include "serve/activities.h"
#include "serve/bars_json.h"
#include "serve/query.h"
#include "serve/routes.h"

/* For the pieces that have no digest yet. The next request goes on where this one stops. */
#define READING_NS (500 * NS_PER_MS)

struct timeline {
	struct bars bars;
	span_list unread, damaged;
};

static void timeline_deinit(struct timeline *timeline)
{
	bars_deinit(&timeline->bars);
	vector_deinit(&timeline->unread);
	vector_deinit(&timeline->damaged);
}

/* Returns those that bars cannot follow. */
static json_t *take_filters(struct bars *bars, const struct report_filters *filters)
{
	json_t *unapplied = must_have(json_array());

	for (size_t i = 0, count = 0; i < MAX_LABEL_FILTERS && filters->labels[i]; i++) {
		if (digests_can_filter(filters->labels[i]))
			bars->filters.labels[count++] = filters->labels[i];
		else
			json_array_append_new(unapplied, json_string(filters->labels[i]));
	}
	return unapplied;
}

/* The newest comes first, and says which event is meant. */
static int add_pieces(struct timeline *timeline, struct query *query, const piece_list *pieces,
		      struct error *err)
{
	struct activities *activities = query->exchange->site->activities;
	struct bars *bars = &timeline->bars;
	bool wants_only_totals = !bars->key && !bars->wanted_event && !bars->filters.labels[0];
	uint64_t deadline_ns = monotonic_ns() + READING_NS;

	for (size_t i = pieces->size; i--;) {
		const struct piece *piece = &pieces->items[i];
		auto_activity Digest__Activity *activity = NULL;
		bool has_time = activities_have(activities, piece) || monotonic_ns() < deadline_ns;

		if (query_check(query, bars_bytes(bars), err) < 0)
			return -1;
		if (has_time &&
		    !activities_get(activities, query_store(query), piece, &activity, err)) {
			bars_add(bars, activity);
			continue;
		}
		spans_add(has_time && err->code != ENOENT ? &timeline->damaged : &timeline->unread,
			  piece->span);
		if (wants_only_totals)
			bars_add_unread(bars, piece);
	}
	return 0;
}

static void keep_within(piece_list *pieces, struct span span)
{
	size_t kept = 0;

	vector_for_each(piece, pieces) {
		if (piece->span.start_ns < span.end_ns && piece->span.end_ns > span.start_ns)
			pieces->items[kept++] = *piece;
	}
	pieces->size = kept;
}

static int write_timeline(struct query *query, struct error *err)
{
	__attribute__((cleanup(timeline_deinit))) struct timeline timeline = {
		.bars = { .span = query->span,
			  .wanted_event = query->options.event,
			  .key = exchange_argument(query->exchange, "group") },
	};
	json_auto_t *object = must_have(json_object());
	auto_vector piece_list pieces = { 0 };

	if (store_list_digested(query_store(query), ALL_TIME, UINT64_MAX, &pieces, err) < 0)
		return -1;
	json_put(object, "now", json_count(query->now_ns / NS_PER_MS));
	json_put(object, "held", pieces.size ? span_json(pieces_extent(&pieces)) : json_null());
	json_put(object, "unapplied", take_filters(&timeline.bars, &query->options.filters));
	activities_keep(query->exchange->site->activities, &pieces);
	keep_within(&pieces, query->span);

	struct span extent = pieces_extent(&pieces);

	bars_init(&timeline.bars, (struct span){ MAX(extent.start_ns, query->span.start_ns),
						 MIN(extent.end_ns, query->span.end_ns) });
	if (add_pieces(&timeline, query, &pieces, err) < 0)
		return -1;
	bars_put_json(object, &timeline.bars);
	json_put(object, "unread", spans_json(&timeline.unread));
	json_put(object, "damaged", spans_json(&timeline.damaged));
	json_dumpf(object, query->exchange->body, JSON_COMPACT | JSON_REAL_PRECISION(5));
	return 0;
}

int route_timeline(struct exchange *exchange, struct error *err)
{
	const char *key = exchange_argument(exchange, "group");
	struct query query;

	if (key && (!*key || !digests_have_key(key) || u8_check((const uint8_t *)key, strlen(key))))
		return error_usage(
			err,
			"the timeline cannot group by '%.100s': try unit, container, pid or comm",
			key);
	exchange->type = JSON_TYPE;
	return query_read(&query, exchange, "..", err)
		       ?: query_run(&query, &exchange->site->timelines, write_timeline, err);
}
