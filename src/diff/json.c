/* One JSON object on one line. Rows are written one at a time, so no tree of them is built. */
#include "diff/model.h"
#include "report/columns.h"

#define JSON_FORMAT_VERSION 1

static const char *const side_names[] = { [BEFORE] = "before", [AFTER] = "after" };
static const char *const column_names[] = { [ORDER_TOTAL] = "total", [ORDER_SELF] = "self" };

/* Releases the object. Unless it is `whole`, it is left open for a last member. */
static void print_object(json_t *object, bool whole, FILE *out)
{
	fputc('{', out);
	json_dumpf(object, out, JSON_EMBED | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
	fputs(whole ? "}" : ", ", out);
	json_decref(object);
}

static json_t *measure_object(const struct diff *diff, const struct diff_event *event,
			      const struct diff_measure *measure)
{
	json_t *object = must_have(json_object());

	for (int side = 0; side < SIDE_COUNT; side++) {
		json_t *amounts = must_have(json_object());

		json_put(amounts, "percent", json_real(measure->shares[side]));
		json_put(amounts, "weight", json_count(measure->weights[side]));
		if (diff->is_absolute || measure == &event->total)
			json_put(amounts, "cost",
				 json_real(diff_cost(diff, event, side, measure->weights[side])));
		if (measure != &event->total)
			json_put(amounts, "samples",
				 json_count_if(!event->sides[side]->info.counts_unknown,
					       measure->samples[side]));
		json_put(object, side_names[side], amounts);
	}
	json_put(object, "change", json_real(measure->change));
	json_put(object, "interval",
		 event->has_intervals
			 ? json_pack("[ff]", measure->interval.low, measure->interval.high)
			 : json_null());
	json_put(object, "beyond_noise",
		 event->has_intervals ? json_boolean(diff_beyond_noise(event, measure))
				      : json_null());
	return object;
}

static json_t *row_object(const struct diff *diff, const struct diff_event *event,
			  const struct diff_row *row)
{
	json_t *object = must_have(json_object());

	columns_put_json(object, row->keys, &row->row);
	/* A row holds its function whether inlined or not. */
	json_object_del(object, "inlined");
	json_put(object, "self", measure_object(diff, event, &row->columns[ORDER_SELF]));
	json_put(object, "total",
		 diff->report.children ? measure_object(diff, event, &row->columns[ORDER_TOTAL])
				       : json_null());
	json_put(object, "regressed", diff->has_gate ? json_boolean(row->regressed) : json_null());
	return object;
}

static json_t *side_object(const struct diff_event *pair, enum diff_side side)
{
	const struct profile_event *event = pair->sides[side];
	json_t *object = must_have(json_object()), *lost = must_have(json_object());

	for (size_t i = 0; i < event->loss_count; i++)
		json_put(lost, event->losses[i].reason, json_count(event->losses[i].count));
	json_put(object, "name", json_string(event->info.name));
	json_put(object, "unit", json_string(event->info.unit));
	json_put(object, "samples", json_count_if(!event->info.counts_unknown, event->reported));
	json_put(object, "lost", lost);
	json_put(object, "truncated", json_count(event->info.truncated));
	if (event->info.folded)
		json_put(object, "folded", json_count(event->info.folded));
	json_put(object, "period", json_count(event->weight));
	json_put(object, "whole", json_count(pair->weights[side]));
	return object;
}

static json_t *head_object(const struct diff *diff)
{
	const char *const *programs = diff->alignment.programs;
	json_t *head = must_have(json_object());

	json_put(head, "version", json_count(JSON_FORMAT_VERSION));
	for (int side = 0; side < SIDE_COUNT; side++)
		json_put(head, side_names[side], json_string(diff->titles[side]));
	json_put(head, "renamed",
		 programs[BEFORE] ? json_pack("[ss]", programs[BEFORE], programs[AFTER])
				  : json_null());
	json_put(head, "value",
		 json_string(diff->report.value == VALUE_SAMPLES ? "samples" : "period"));
	json_put(head, "absolute", json_boolean(diff->is_absolute));
	json_put(head, "runs", json_pack("[ii]", diff->runs[BEFORE], diff->runs[AFTER]));
	json_put(head, "order", json_string(column_names[diff->column]));
	json_put(head, "confidence", json_real(1 - DIFF_ERROR_RATE));
	json_put(head, "rows_compared", json_count(diff->rows_compared));
	json_put(head, "fail_over", diff->has_gate ? json_real(diff->gate_points) : json_null());
	return head;
}

static void print_event(const struct diff *diff, const struct diff_event *event, FILE *out)
{
	json_t *object = must_have(json_object());

	json_put(object, "name", json_string(event->sides[AFTER]->info.name));
	for (int side = 0; side < SIDE_COUNT; side++)
		json_put(object, side_names[side], side_object(event, side));
	json_put(object, "total",
		 diff_has_cost(event) ? measure_object(diff, event, &event->total) : json_null());
	json_put(object, "total_regressed",
		 diff->has_gate ? json_boolean(event->total_regressed) : json_null());
	print_object(object, false, out);
	fputs("\"rows\": [", out);
	for (size_t i = 0; i < event->rows.size && !ferror(out); i++) {
		fputs(i ? ", " : "", out);
		print_object(row_object(diff, event, &event->rows.items[i]), true, out);
	}
	fputs("]}", out);
}

void diff_json(const struct diff *diff, FILE *out)
{
	print_object(head_object(diff), false, out);
	fputs("\"events\": [", out);
	vector_for_each(event, &diff->events) {
		fputs(event == diff->events.items ? "" : ", ", out);
		print_event(diff, event, out);
	}
	fputs("]}\n", out);
}
