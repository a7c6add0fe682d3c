/* One JSON object on one line. Rows are written one at a time, so no tree of them is built. */
#include "profile/labels.h"
#include "report/call_graph.h"
#include "report/columns.h"
#include "report/counts.h"
#include "report/formats.h"
#include "report/side_by_side.h"
#include "report/unit_columns.h"

#define JSON_FORMAT_VERSION 1

/* Writes the object's members without its braces, and releases it. */
static void print_members(json_t *object, FILE *out)
{
	/* Escaping all but ASCII keeps C1 controls and direction marks away from terminals. */
	json_dumpf(object, out, JSON_EMBED | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	json_decref(object);
}

static json_t *tallies_object(const struct reason_count *tallies, size_t count)
{
	json_t *object = must_have(json_object());

	for (size_t i = 0; i < count; i++)
		json_put(object, tallies[i].reason, json_count(tallies[i].count));
	return object;
}

static json_t *event_object(const struct profile_event *event)
{
	const struct profile_event_info *info = &event->info;
	bool timed = info->has_times;
	json_t *object = must_have(json_object());

	json_put(object, "name", json_string(info->name));
	json_put(object, "requested", json_string(info->requested));
	json_put(object, "replaced", json_boolean(info->replaced));
	json_put(object, "precise_ip", json_count(info->precise_ip));
	json_put(object, "unit", json_string(info->unit));
	json_put(object, "taken", json_count(info->taken));
	json_put(object, "samples", json_count(event->reported));
	json_put(object, "lost", tallies_object(event->losses, event->loss_count));
	json_put(object, "counts_unknown", json_boolean(info->counts_unknown));
	json_put(object, "throttled", json_count(info->throttled));
	json_put(object, "has_stacks", json_boolean(info->has_stacks));
	json_put(object, "truncated", json_count(info->truncated));
	if (info->folded)
		json_put(object, "folded", json_count(info->folded));
	json_put(object, "walk_ends", tallies_object(event->walk_ends, event->walk_end_count));
	json_put(object, "period", json_count(event->weight));
	json_put(object, "count", json_count(info->count));
	json_put(object, "unsampled", json_count(info->unsampled));
	if (info->idle)
		json_put(object, "idle", json_count(info->idle));
	json_put(object, "enabled_ns", json_count(info->enabled_ns));
	json_put(object, "running_ns", json_count(info->running_ns));
	json_put(object, "first_time_ns", json_count_if(timed, info->first_time_ns));
	json_put(object, "last_time_ns", json_count_if(timed, info->last_time_ns));
	return object;
}

static json_t *row_object(const struct row_keys *keys, const struct histogram_row *row)
{
	bool children = row_keys_options(keys)->children;
	json_t *object = must_have(json_object());

	columns_put_json(object, keys, row);
	json_put(object, "self", json_count(row->self));
	json_put(object, "total", json_count_if(children, row->total));
	json_put(object, "self_samples", json_count(row->self_samples));
	json_put(object, "total_samples", json_count_if(children, row->total_samples));
	return object;
}

/* A list with levels: parsers refuse to nest as deep as stacks do. */
static json_t *graph_array(struct call_graphs *graphs, const struct histogram_row *row)
{
	auto_vector branch_list branches = { 0 };
	json_t *array = must_have(json_array());

	call_graphs_of_row(graphs, row, &branches);
	vector_for_each(branch, &branches) {
		json_t *object = must_have(json_object()), *frames = must_have(json_array());

		for (uint32_t i = 0; i < branch->length; i++) {
			const struct graph_function *function =
				call_graphs_function(graphs, branch->functions[i]);

			json_array_append_new(
				frames,
				must_have(json_pack("{s:s, s:s, s:b}", "symbol", function->symbol,
						    "kind", code_kind_name(function->kind),
						    "inlined", function->inlined)));
		}
		json_put(object, "level", json_count(branch->level));
		json_put(object, "weight", json_count(branch->weight));
		json_put(object, "frames", frames);
		json_array_append_new(array, object);
	}
	return array;
}

static void print_element(json_t *object, size_t index, FILE *out)
{
	fputs(index ? ", {" : "{", out);
	print_members(object, out);
	fputc('}', out);
}

static void print_event(const struct row_keys *keys, const struct profile_event *event, FILE *out)
{
	auto_free(histogram) struct histogram *histogram = histogram_new(keys, event);
	auto_free(call_graphs) struct call_graphs *graphs = NULL;
	auto_free(unit_columns) struct unit_columns *amounts =
		unit_columns_new(keys, event, histogram);
	json_t *head = event_object(event);
	uint64_t folded_labels = samples_with_other_values(row_keys_profile(keys), event);

	if (folded_labels)
		json_put(head, "folded_labels", json_count(folded_labels));
	if (row_keys_options(keys)->graph.kind != GRAPH_NONE && event->info.has_stacks)
		graphs = call_graphs_new(keys, histogram);
	unit_columns_put_json(amounts, NULL, head);
	json_put(head, "selected", json_count(histogram->selection->weight));
	print_members(head, out);
	fputs(", \"rows\": [", out);
	for (size_t i = 0; i < histogram->rows.size && !ferror(out); i++) {
		json_t *row = row_object(keys, &histogram->rows.items[i]);

		unit_columns_put_json(amounts, &histogram->rows.items[i], row);
		if (graphs)
			json_put(row, "graph", graph_array(graphs, &histogram->rows.items[i]));
		print_element(row, i, out);
	}
	fputc(']', out);
}

static json_t *joined_row_object(const struct row_keys *keys, const struct side_by_side *joined,
				 const struct histogram_row *cells)
{
	json_t *object = must_have(json_object());
	json_t *selves = must_have(json_array()), *totals = must_have(json_array());

	columns_put_json(object, keys, cells);
	for (uint32_t i = 0; i < joined->event_count; i++) {
		json_array_append_new(selves, json_count(cells[i].self));
		json_array_append_new(
			totals, json_count_if(row_keys_options(keys)->children, cells[i].total));
	}
	json_put(object, "self", selves);
	json_put(object, "total", totals);
	if (joined->has_ratio) {
		json_put(object, "self_ratio",
			 json_real_or_null(side_by_side_self_ratio(joined, cells)));
		json_put(object, "total_ratio",
			 json_real_or_null(side_by_side_total_ratio(joined, cells)));
	}
	return object;
}

static json_t *ratio_object(const struct side_by_side *joined)
{
	json_t *object = must_have(json_object());

	json_put(object, "numerator", json_count(joined->above));
	json_put(object, "denominator", json_count(joined->below));
	json_put(object, "overall", json_real_or_null(side_by_side_overall_ratio(joined)));
	return object;
}

static json_t *slicing_object(const struct slicing *slicing)
{
	json_t *object = must_have(json_object());

	json_put(object, "quantum_ns", json_count(slicing->quantum_ns));
	json_put(object, "coarse_ns", json_count_if(slicing->coarse_ns, slicing->coarse_ns));
	json_put(object, "coarse_until_ns",
		 json_count_if(slicing->coarse_ns, slicing->coarse_until_ns));
	json_put(object, "from_ns", json_count_if(slicing->to_ns, slicing->from_ns));
	json_put(object, "to_ns", json_count_if(slicing->to_ns, slicing->to_ns));
	return object;
}

static void print_counts_alone(const struct profile *profile, FILE *out)
{
	json_t *object = must_have(json_object());

	json_put(object, "version", json_count(JSON_FORMAT_VERSION));
	json_put(object, "start_time_ns", json_count(profile->start_time_ns));
	json_object_update_new(object, counts_json(profile));
	print_element(object, 0, out);
	fputc('\n', out);
}

int report_json(const struct profile *profile, const struct report_options *options, FILE *out,
		struct error *err)
{
	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, options);
	auto_free(side_by_side) struct side_by_side *joined = NULL;

	if (options->counts_only) {
		print_counts_alone(profile, out);
		return 0;
	}
	if ((options->side_by_side || options->ratio) && side_by_side_new(keys, &joined, err) < 0)
		return -1;

	json_t *head = must_have(json_object());

	json_put(head, "version", json_count(JSON_FORMAT_VERSION));
	json_put(head, "start_time_ns", json_count(profile->start_time_ns));
	json_put(head, "duration_ns", json_count(profile->duration_ns));
	json_put(head, "value",
		 json_string(options->value == VALUE_SAMPLES ? "samples" : "period"));
	if (profile->slicing.quantum_ns)
		json_put(head, "slices", slicing_object(&profile->slicing));
	if (options->counts)
		json_put(head, "counts", counts_json(profile));
	if (joined && joined->has_ratio)
		json_put(head, "ratio", ratio_object(joined));
	fputc('{', out);
	print_members(head, out);
	fputs(", \"events\": [", out);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		fputs(i ? ", {" : "{", out);
		print_event(keys, &profile->events[i], out);
		fputc('}', out);
	}
	if (joined) {
		fputs("], \"side_by_side\": [", out);
		for (size_t i = 0; i < joined->row_count && !ferror(out); i++)
			print_element(joined_row_object(keys, joined, side_by_side_row(joined, i)),
				      i, out);
	}
	fputs("]}\n", out);
	return 0;
}
