/* How much the store holds over time, from its files' names. docs/serve.md has the form. */
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/json_values.h"
#include "serve/routes.h"
#include "store/times.h"

#define WANTED_BARS 400

static int compare_starts(const void *a, const void *b)
{
	return compare_numbers(((const struct piece *)a)->span.start_ns,
			       ((const struct piece *)b)->span.start_ns);
}

static struct span extent(const piece_list *pieces)
{
	struct span whole = { UINT64_MAX, 0 };

	vector_for_each(piece, pieces) {
		whole.start_ns = MIN(whole.start_ns, piece->span.start_ns);
		whole.end_ns = MAX(whole.end_ns, piece->span.end_ns);
	}
	return whole;
}

static uint64_t middle(const struct piece *piece)
{
	return piece->span.start_ns + (piece->span.end_ns - piece->span.start_ns) / 2;
}

/* Bars are made of whole pieces, and end at round times, so they stay as the view moves. */
static json_t *bars_json(const piece_list *pieces)
{
	struct span whole = extent(pieces);
	json_t *bars = must_have(json_array());
	uint64_t slot_ns = NS_PER_MS;

	while (pieces->size && slot_ns < (whole.end_ns - whole.start_ns) / WANTED_BARS)
		slot_ns *= 2;
	for (size_t i = 0; i < pieces->size;) {
		struct piece sum = pieces->items[i++];
		uint64_t slot = middle(&sum) / slot_ns;

		for (; i < pieces->size; i++) {
			const struct piece *next = &pieces->items[i];

			if (middle(next) / slot_ns != slot && middle(next) >= sum.span.end_ns)
				break;
			sum.span.end_ns = MAX(sum.span.end_ns, next->span.end_ns);
			sum.samples += next->samples;
			sum.lost += next->lost;
			sum.weight += next->weight;
		}
		json_array_append_new(
			bars,
			must_have(json_pack("[ooooo]", json_count(sum.span.start_ns / NS_PER_MS),
					    json_count(sum.span.end_ns / NS_PER_MS),
					    json_count(sum.samples), json_count(sum.lost),
					    json_count(sum.weight))));
	}
	return bars;
}

/* The names do not say which event they count, so the newest piece in view has to. */
static void put_event(json_t *object, const struct store *store, const piece_list *pieces)
{
	auto_free(profile) struct profile *profile = NULL;
	struct error ignored;
	bool known = pieces->size &&
		     !store_read(store, &pieces->items[pieces->size - 1], &profile, &ignored) &&
		     profile->event_count;

	json_put(object, "event", known ? json_string(profile->events[0].info.name) : json_null());
	json_put(object, "unit", known ? json_string(profile->events[0].info.unit) : json_null());
}

static int write_timeline(const struct store *store, struct span span, FILE *out, struct error *err)
{
	auto_vector piece_list pieces = { 0 };
	size_t kept = 0;

	if (store_list(store, ALL_TIME, &pieces, err) < 0)
		return -1;

	json_auto_t *object = must_have(json_object());
	struct span held = extent(&pieces);

	json_put(object, "now", json_count(clock_ns(CLOCK_REALTIME) / NS_PER_MS));
	json_put(object, "held",
		 pieces.size ? json_pack("[oo]", json_count(held.start_ns / NS_PER_MS),
					 json_count(held.end_ns / NS_PER_MS))
			     : json_null());
	vector_for_each(piece, &pieces) {
		if (piece->span.start_ns < span.end_ns && piece->span.end_ns > span.start_ns)
			pieces.items[kept++] = *piece;
	}
	pieces.size = kept;
	vector_sort(&pieces, compare_starts);
	put_event(object, store, &pieces);
	json_put(object, "bars", bars_json(&pieces));
	json_dumpf(object, out, JSON_COMPACT);
	return 0;
}

int route_timeline(struct exchange *exchange, struct error *err)
{
	struct server_state *site = exchange->site;
	struct span span;

	if (span_parse_range(exchange_argument(exchange, "span") ?: "..", clock_ns(CLOCK_REALTIME),
			     &span, err) < 0 ||
	    gate_enter(&site->timelines, exchange->client, err) < 0)
		return -1;

	int result = write_timeline(daemon_store(site->daemon), span, exchange->body, err);

	gate_leave(&site->timelines);
	exchange->type = JSON_TYPE;
	return result;
}
