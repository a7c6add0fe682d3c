#include "series/series.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/columns.h"
#include "store/times.h"

#define USUAL_STEPS 60
#define MOST_STEPS 10000
#define MOST_CELLS (32 << 20)
/* The daemon merges old pieces while we read. */
#define MOST_TRIES 4

void series_free(struct series *series)
{
	if (!series)
		return;
	vector_for_each(row, &series->rows) {
		json_decref(row->keys);
		free(row->steps);
	}
	vector_deinit(&series->rows);
	intern_deinit(&series->ids);
	free(series->covered_ns);
	free(series->event);
	free(series);
}

/* No finer than the pieces, whose ends are a little off the clock. */
static uint64_t round_step(uint64_t span_ns, uint64_t longest_piece_ns)
{
	static const uint64_t seconds[] = { 1,	 2,   5,    10,	  30,	       60,	   120,
					    300, 600, 1800, 3600, 3 * 3600ULL, 6 * 3600ULL };
	uint64_t least_ns = MAX(span_ns / USUAL_STEPS, longest_piece_ns / 10 * 9),
		 day_ns = 86400 * NS_PER_SECOND;

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		if (seconds[i] * NS_PER_SECOND >= least_ns)
			return seconds[i] * NS_PER_SECOND;
	}
	return roundup(least_ns, day_ns);
}

/* Windows end a little off the clock, and such a sliver must not fill a step. */
static uint64_t snapped(const struct series *series, uint64_t ns, struct span piece)
{
	uint64_t nearest_ns = (ns + series->step_ns / 2) / series->step_ns * series->step_ns;

	return MAX(ns, nearest_ns) - MIN(ns, nearest_ns) <
			       MIN(piece.end_ns - piece.start_ns, series->step_ns) / 50
		       ? nearest_ns
		       : ns;
}

static struct span span_in_steps(const struct series *series, struct span piece)
{
	return (struct span){ snapped(series, piece.start_ns, piece),
			      snapped(series, piece.end_ns, piece) };
}

static int choose_steps(struct series *series, const piece_list *pieces, struct error *err)
{
	struct span span = pieces_extent(pieces);

	vector_for_each(piece, pieces) {
		series->longest_piece_ns =
			MAX(series->longest_piece_ns, piece->span.end_ns - piece->span.start_ns);
	}
	series->step_ns =
		series->options->quantum_ns
			?: round_step(span.end_ns - span.start_ns, series->longest_piece_ns);

	span = (struct span){ UINT64_MAX, 0 };
	vector_for_each(piece, pieces) {
		span.start_ns = MIN(span.start_ns, span_in_steps(series, piece->span).start_ns);
		span.end_ns = MAX(span.end_ns, span_in_steps(series, piece->span).end_ns);
	}
	series->start_ns = span.start_ns / series->step_ns * series->step_ns;
	series->step_count = howmany(span.end_ns - series->start_ns, series->step_ns);
	if (series->step_count > MOST_STEPS)
		return error_usage(
			err,
			"that would be %zu steps, past the limit of %d: give a wider --time-quantum, or a shorter span",
			series->step_count, MOST_STEPS);
	series->covered_ns = xcalloc(series->step_count, sizeof(*series->covered_ns));
	return 0;
}

/* How much of a piece's time falls into each of some steps. */
struct overlap {
	size_t first;
	VECTOR(double) shares;
};

static void find_overlap(struct series *series, struct span piece, struct overlap *overlap)
{
	struct span span = span_in_steps(series, piece);

	overlap->first = (span.start_ns - series->start_ns) / series->step_ns;
	for (uint64_t step = overlap->first, at = span.start_ns; at < span.end_ns; step++) {
		uint64_t end = MIN(series->start_ns + (step + 1) * series->step_ns, span.end_ns);
		double share = (double)(end - at) / (span.end_ns - span.start_ns);

		series->covered_ns[step] += share * (piece.end_ns - piece.start_ns);
		vector_push(&overlap->shares, share);
		at = end;
	}
}

static struct series_row *find_row(struct series *series, const struct row_keys *keys,
				   const struct histogram_row *row)
{
	auto_vector VECTOR(char) name = { 0 };

	for (unsigned int i = 0; i < series->options->key_count; i++) {
		struct key_value value = row_value(keys, row, series->options->keys[i]);
		const int32_t numbers[] = { value.number, value.kind, value.inlined };
		size_t start = name.size, size = strlen(value.text ?: "") + 1;

		vector_resize(&name, start + sizeof(numbers) + size);
		memcpy(mempcpy(name.items + start, numbers, sizeof(numbers)), value.text ?: "",
		       size);
	}

	uint32_t id = intern_add(&series->ids, name.items, name.size);

	if (id == series->rows.size) {
		vector_push(&series->rows,
			    (struct series_row){ .keys = must_have(json_object()),
						 .steps = xcalloc(series->step_count,
								  sizeof(struct series_amount)) });
		columns_put_json(series->rows.items[id].keys, keys, row);
	}
	return &series->rows.items[id];
}

static bool is_wanted(const struct series *series, const struct row_keys *keys,
		      const struct histogram_row *row)
{
	if (!series->query.symbol)
		return true;

	auto_mem char *symbol = text_printable(row_value(keys, row, SORT_SYMBOL).text);

	return !strcmp(symbol, series->query.symbol);
}

static int add_profile(struct series *series, const struct profile *profile,
		       const struct profile_event *event, struct span span, struct error *err)
{
	struct rate_unit unit = rate_unit_of(profile, event, series->options->value);
	double scale = rate_scale(&unit, span.end_ns - span.start_ns);

	if (!series->event) {
		series->event = xstrdup(event->info.name);
		series->unit = unit;
	}
	/* Cycles are cores only where the CPU time is known. */
	if (strcmp(unit.name, series->unit.name) != 0)
		return 0;

	auto_frame_view struct frame_view view = { 0 };
	const struct profile *shown = frame_view_of(&view, profile, series->options);
	auto_free(row_keys) struct row_keys *keys = row_keys_new(shown, series->options);
	auto_free(histogram) struct histogram *histogram =
		histogram_new_whole(keys, &shown->events[event - profile->events]);
	struct overlap overlap = { 0 };

	if (!series->query.symbol &&
	    (series->rows.size + histogram->rows.size) * series->step_count > MOST_CELLS)
		return error_set(
			err, E2BIG,
			"the series has too many rows for %zu steps: narrow it with a filter or -s, or give a wider --time-quantum",
			series->step_count);
	series->folded += event->info.folded;
	for (size_t i = 0; i < event->loss_count; i++)
		series->lost += event->losses[i].count;
	series->weight += histogram->weight;
	find_overlap(series, span, &overlap);
	vector_for_each(row, &histogram->rows) {
		if (!is_wanted(series, keys, row))
			continue;

		struct series_row *sums = find_row(series, keys, row);

		sums->sum.self += row->self;
		sums->sum.total += row->total;
		for (size_t i = 0; i < overlap.shares.size; i++) {
			struct series_amount *step = &sums->steps[overlap.first + i];

			step->self += row->self * scale * overlap.shares.items[i];
			step->total += row->total * scale * overlap.shares.items[i];
		}
	}
	vector_deinit(&overlap.shares);
	return 0;
}

/* The newest comes first, and says which event is meant. A piece without that one is a gap. */
static int add_pieces(struct series *series, const struct store *store, const piece_list *pieces,
		      struct error *err)
{
	struct error why;

	error_fill(&why, ENODATA, false, "all the history of that span is damaged");
	for (size_t i = pieces->size; i--;) {
		auto_free(profile) struct profile *profile = NULL;
		const struct profile_event *event;

		if (series->query.check && series->query.check(series->query.context, 0, err) < 0)
			return -1;
		if (store_read(store, &pieces->items[i], &profile, err) < 0) {
			if (err->code != EBADMSG)
				return -1;
			note("left out %s/%s, which is damaged", store->path,
			     piece_name(&pieces->items[i]).text);
		} else if (!report_find_event(profile, series->event ?: series->options->event,
					      &event, &why) &&
			   add_profile(series, profile, event, pieces->items[i].span, err) < 0) {
			return -1;
		}
	}
	if (!series->event)
		*err = why;
	return series->event ? 0 : -1;
}

static int compare_rows(const void *left, const void *right, void *series)
{
	const struct series_amount *a = &((const struct series_row *)left)->sum,
				   *b = &((const struct series_row *)right)->sum;
	int by_self = compare_numbers(b->self, a->self),
	    by_total = compare_numbers(b->total, a->total);

	return series_shows_self(series) ? by_self ?: by_total : by_total ?: by_self;
}

static void order_rows(struct series *series)
{
	size_t kept = 0;

	intern_deinit(&series->ids);
	vector_for_each(row, &series->rows) {
		if (100 * row->sum.total >= series->options->percent_limit * series->weight) {
			series->rows.items[kept++] = *row;
		} else {
			json_decref(row->keys);
			free(row->steps);
		}
	}
	series->rows.size = kept;
	if (kept)
		qsort_r(series->rows.items, kept, sizeof(*series->rows.items), compare_rows,
			series);
}

static int try_loading(const struct store *store, struct span span,
		       const struct report_options *options, struct series_query query,
		       struct series **ret, struct error *err)
{
	auto_free(series) struct series *series = xcalloc(1, sizeof(*series));
	auto_vector piece_list pieces = { 0 };

	series->options = options;
	series->query = query;
	if (store_list_digested(store, span, query.use_digests ? options->quantum_ns / 9 * 10 : 0,
				&pieces, err) < 0)
		return -1;
	if (!pieces.size)
		return error_set(err, ENODATA,
				 "the store %s has nothing in that span: widen --since and --until",
				 store->path);
	if (choose_steps(series, &pieces, err) < 0 || add_pieces(series, store, &pieces, err) < 0)
		return -1;
	order_rows(series);
	*ret = take(series);
	return 0;
}

int series_load(const struct store *store, struct span span, const struct report_options *options,
		struct series_query query, struct series **ret, struct error *err)
{
	for (int tries = 1; try_loading(store, span, options, query, ret, err) < 0; tries++) {
		if (err->code != ENOENT || tries == MOST_TRIES)
			return -1;
	}
	return 0;
}
