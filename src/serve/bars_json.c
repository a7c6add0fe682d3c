#include "serve/bars_json.h"

#include <string.h>

#include "base/clock.h"
#include "profile/labels.h"

/* As many as colours can tell apart. */
#define ROWS 8
/* These go by their sums. The others go by their peaks, so that a burst's cause has a name. */
#define ROWS_BY_SUM 5

struct rows {
	uint32_t groups[ROWS];
	size_t count;
};

/* `count` for the rest. */
static size_t row_of(const struct rows *rows, uint32_t group)
{
	size_t row = 0;

	while (row < rows->count && rows->groups[row] != group)
		row++;
	return row;
}

static struct rows choose_rows(const struct bars *bars)
{
	struct rows rows = { 0 };

	for (; rows.count < ROWS; rows.count++) {
		double best = 0;

		for (uint32_t id = 0; id < bars->groups.size; id++) {
			const struct bar_group *group = &bars->groups.items[id];
			double score = rows.count < ROWS_BY_SUM ? group->amount : group->peak_rate;

			if (score > best && row_of(&rows, id) == rows.count &&
			    strcmp(intern_string(&bars->values, id), OTHER_VALUE_NAME) != 0) {
				best = score;
				rows.groups[rows.count] = id;
			}
		}
		if (!best)
			break;
	}
	return rows;
}

static void append(json_t *array, json_t *value)
{
	json_array_append_new(array, must_have(value));
}

static json_t *rates_json(const part_list *parts, const struct rows *rows, uint64_t ms)
{
	json_t *array = must_have(json_array());
	double amounts[ROWS + 1] = { 0 };

	vector_for_each(part, parts)
		amounts[row_of(rows, part->group)] += part->amount;
	for (size_t row = 0; row <= rows->count; row++)
		append(array, json_real_or_null(amounts[row] * 1e3 / ms));
	return array;
}

static json_t *stack_json(const struct bar *bar, const struct rows *rows)
{
	json_t *object = must_have(json_object());

	json_put(object, "recorded", json_count(bar->recorded));
	json_put(object, "rates", rates_json(&bar->parts, rows, bar->recorded));
	if (bar->peak_rate && bar->peak_end - bar->peak_start < bar->recorded)
		json_put(object, "peak",
			 json_pack("{s[oo] so}", "span", json_count(bar->peak_start),
				   json_count(bar->peak_end), "rates",
				   rates_json(&bar->peak_parts, rows,
					      bar->peak_end - bar->peak_start)));
	return object;
}

json_t *span_json(struct span span)
{
	return json_pack("[oo]", json_count(span.start_ns / NS_PER_MS),
			 json_count(span.end_ns / NS_PER_MS));
}

json_t *spans_json(span_list *spans)
{
	json_t *array = must_have(json_array());
	auto_vector span_list joined = { 0 };

	vector_sort(spans, compare_spans);
	vector_for_each(span, spans)
		spans_add(&joined, *span);
	vector_for_each(span, &joined)
		append(array, span_json(*span));
	return array;
}

static void put_events(json_t *object, struct bars *bars)
{
	const char *name = bars->has_event ? intern_string(&bars->event_names, bars->event) : NULL;
	json_t *events = must_have(json_array());

	json_put(object, "event", name ? json_string(name) : json_null());
	json_put(object, "unit",
		 name ? json_string(bars->events.items[bars->event].unit) : json_null());
	for (uint32_t id = 0; id < bars->events.size; id++)
		append(events,
		       json_pack("{ss ss so}", "name", intern_string(&bars->event_names, id),
				 "unit", bars->events.items[id].rate_unit, "spans",
				 spans_json(&bars->events.items[id].spans)));
	json_put(object, "events", events);
}

static void put_groups(json_t *object, const struct bars *bars, const struct rows *rows)
{
	json_t *keys = must_have(json_array()), *values = must_have(json_array());

	for (uint32_t id = 0; id < bars->keys.count; id++)
		append(keys, json_string(intern_string(&bars->keys, id)));
	for (size_t row = 0; row < rows->count; row++)
		append(values, json_pack("{ss ss*}", "value",
					 intern_string(&bars->values, rows->groups[row]), "command",
					 bars->groups.items[rows->groups[row]].command));
	json_put(object, "keys", keys);
	json_put(object, "group", bars->key ? json_string(bars->key) : json_null());
	json_put(object, "rows", values);
}

void bars_put_json(json_t *object, struct bars *bars)
{
	json_t *totals = must_have(json_array()), *stacks = must_have(json_array());
	struct rows rows = choose_rows(bars);

	put_events(object, bars);
	put_groups(object, bars, &rows);
	vector_for_each(bar, &bars->slots) {
		if (!bar->recorded)
			continue;
		append(totals, json_pack("[ooooo]", json_count(bar->start), json_count(bar->end),
					 json_count(bar->samples), json_count(bar->lost),
					 json_count(bar->weight)));
		append(stacks, stack_json(bar, &rows));
	}
	json_put(object, "bars", totals);
	json_put(object, "stacks", stacks);
}
