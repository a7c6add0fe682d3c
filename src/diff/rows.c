/* Joins the two sides' histograms by the rows' names. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "diff/model.h"
#include "profile/runs.h"

/* What the squares of an event's weights add up to, once they are scaled to integers. */
#define SQUARES_RANGE 0x1p61
/* Of the interval of the total. The gate looks at only one of its ends. */
#define TOTAL_ERROR_RATE (2 * DIFF_ERROR_RATE)

struct joiner {
	struct diff *diff;
	struct diff_event *event;
	struct intern names; /* by the index of their row */
	VECTOR(char) name;
};

static void append(struct joiner *joiner, const void *bytes, size_t size)
{
	vector_resize(&joiner->name, joiner->name.size + size);
	memcpy(joiner->name.items + joiner->name.size - size, bytes, size);
}

static struct diff_row *find_row(struct joiner *joiner, const struct row_keys *keys,
				 const struct histogram_row *row)
{
	const struct report_options *options = &joiner->diff->report;

	joiner->name.size = 0;
	for (unsigned int i = 0; i < options->key_count; i++) {
		struct key_value value = row_value(keys, row, options->keys[i]);

		append(joiner, &value.number, sizeof(value.number));
		append(joiner, &value.kind, sizeof(value.kind));
		if (value.text)
			append(joiner, value.text, strlen(value.text) + 1);
	}

	uint32_t id = intern_add(&joiner->names, joiner->name.items, joiner->name.size);

	if (id == joiner->event->rows.size)
		vector_push(&joiner->event->rows,
			    (struct diff_row){ .keys = keys, .row = *row, .rank = id });
	return &joiner->event->rows.items[id];
}

static void join_weights(struct joiner *joiner, enum diff_side side)
{
	const struct diff *diff = joiner->diff;
	struct diff_event *event = joiner->event;
	auto_free(histogram) struct histogram *histogram =
		histogram_new_whole(diff->keys[side], event->sides[side]);

	event->weights[side] = histogram->weight;
	event->wholes[side].weight = histogram->weight;
	event->total.weights[side] = histogram->selection->weight;
	event->costs[side] = diff_cost_of_weight(diff, event->sides[side], side);
	event->samples[side] = diff->report.filters.relative ? histogram->selection->count
							     : event->sides[side]->reported;
	vector_for_each(row, &histogram->rows) {
		struct diff_measure *columns = find_row(joiner, diff->keys[side], row)->columns;

		columns[ORDER_SELF].weights[side] = row->self;
		columns[ORDER_SELF].samples[side] = row->self_samples;
		columns[ORDER_TOTAL].weights[side] = row->total;
		columns[ORDER_TOTAL].samples[side] = row->total_samples;
	}
}

/* Samples with one task and stack are kept as a sum, so they count as being of equal weight. */
static double squares_of(const struct profile_sample *sample)
{
	return (double)sample->weight * sample->weight / fmax(sample->count, 1);
}

/* The histogram of an event that weighs the squares has each row's sum of them. */
static void join_squares(struct joiner *joiner, enum diff_side side)
{
	const struct diff *diff = joiner->diff;
	const struct profile_event *event = joiner->event->sides[side];
	auto_mem struct profile_sample *samples = xcalloc(event->sample_count, sizeof(*samples));
	struct profile_event squared = *event;
	double unit = 0;

	for (size_t i = 0; i < event->sample_count; i++)
		unit += squares_of(&event->samples[i]) / SQUARES_RANGE;
	squared.samples = samples;
	squared.weight = 0;
	for (size_t i = 0; i < event->sample_count; i++) {
		samples[i] = event->samples[i];
		samples[i].weight = unit ? llround(squares_of(&samples[i]) / unit) : 0;
		squared.weight += samples[i].weight;
	}
	/* The histogram then counts samples, each of which weighs 1. */
	if (diff->report.value == VALUE_SAMPLES)
		unit = 1;

	auto_free(histogram) struct histogram *histogram =
		histogram_new_whole(diff->keys[side], &squared);

	joiner->event->wholes[side].squares = histogram->weight * unit;
	joiner->event->total.squares[side] = histogram->selection->weight * unit;
	vector_for_each(row, &histogram->rows) {
		struct diff_measure *columns = find_row(joiner, diff->keys[side], row)->columns;

		columns[ORDER_SELF].squares[side] = row->self * unit;
		columns[ORDER_TOTAL].squares[side] = row->total * unit;
	}
}

/* What turns one of a side's weights into a percentage of the old total. */
static double share_of_cost(const struct diff_event *event, enum diff_side side)
{
	return percent_of(1, event->weights[BEFORE]) * event->costs[side] / event->costs[BEFORE];
}

static void join_run(struct joiner *joiner, enum diff_side side, const struct profile_event *run)
{
	const struct diff *diff = joiner->diff;
	auto_free(histogram) struct histogram *histogram =
		histogram_new_whole(diff->keys[side], run);
	double cost = share_of_cost(joiner->event, side) * diff->runs[side];
	double share = diff->is_absolute ? cost : percent_of(1, histogram->weight);

	spread_add(&joiner->event->total.spreads[side], histogram->selection->weight * cost);
	vector_for_each(row, &histogram->rows) {
		struct diff_measure *columns = find_row(joiner, diff->keys[side], row)->columns;

		spread_add(&columns[ORDER_SELF].spreads[side], row->self * share);
		spread_add(&columns[ORDER_TOTAL].spreads[side], row->total * share);
	}
}

static void join_runs(struct joiner *joiner, enum diff_side side)
{
	const struct profile *profile = row_keys_profile(joiner->diff->keys[side]);
	const struct profile_event *event = joiner->event->sides[side];
	auto_mem struct profile_sample *samples = xcalloc(event->sample_count, sizeof(*samples));
	auto_mem uint32_t *runs = xcalloc(profile->label_set_count, sizeof(*runs));

	for (uint32_t set = 0; set < profile->label_set_count; set++)
		runs[set] = profile_run_of(profile, set);
	for (uint32_t number = 0; number < joiner->diff->runs[side]; number++) {
		struct profile_event run = { .info = event->info, .samples = samples };

		for (const struct profile_sample *sample = event->samples;
		     sample < event->samples + event->sample_count; sample++) {
			if (runs[sample->labels] != number)
				continue;
			samples[run.sample_count++] = *sample;
			run.weight += sample->weight;
			run.reported += sample->count;
		}
		join_run(joiner, side, &run);
	}
}

static void join(struct diff *diff, struct diff_event *event)
{
	struct joiner joiner = { .diff = diff, .event = event };

	join_weights(&joiner, AFTER);
	join_weights(&joiner, BEFORE);
	event->has_intervals = !diff_lacks_counts(event);
	for (int side = 0; side < SIDE_COUNT; side++)
		event->has_intervals &= event->weights[side] && event->samples[side];
	for (int side = 0; event->has_intervals && side < SIDE_COUNT; side++) {
		join_squares(&joiner, side);
		if (diff->runs[side] > 1)
			join_runs(&joiner, side);
	}
	intern_deinit(&joiner.names);
	vector_deinit(&joiner.name);
}

static void estimate_shares(const struct diff_event *event, struct diff_measure *measure,
			    double critical_value)
{
	struct observed_share observed[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++) {
		measure->shares[side] = percent_of(measure->weights[side], event->weights[side]);
		observed[side] =
			(struct observed_share){ { measure->weights[side], measure->squares[side] },
						 event->wholes[side],
						 event->samples[side] };
	}
	measure->change = measure->shares[AFTER] - measure->shares[BEFORE];
	if (event->has_intervals)
		measure->interval =
			interval_of_change(&observed[BEFORE], &observed[AFTER], critical_value);
}

static void estimate_costs(const struct diff_event *event, struct diff_measure *measure,
			   double critical_value)
{
	struct moments rows[SIDE_COUNT], wholes[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++) {
		double scale = share_of_cost(event, side);

		measure->shares[side] = measure->weights[side] * scale;
		rows[side] = (struct moments){ measure->shares[side],
					       measure->squares[side] * scale * scale };
		wholes[side] = (struct moments){ event->wholes[side].weight * scale,
						 event->wholes[side].squares * scale * scale };
	}

	double reach = reach_of_sums(rows, wholes, critical_value);

	measure->change = measure->shares[AFTER] - measure->shares[BEFORE];
	measure->interval = (struct interval){ measure->change - reach, measure->change + reach };
}

/* The spread of a few runs includes sampling noise, but may be smaller than that by chance. */
static void estimate(const struct diff *diff, const struct diff_event *event,
		     struct diff_measure *measure, bool as_cost, struct confidence *confidence)
{
	(as_cost ? estimate_costs : estimate_shares)(event, measure, confidence_normal(confidence));

	double reach = spread_reach(measure->spreads, diff->runs, confidence);

	if (reach)
		measure->interval =
			(struct interval){ fmin(measure->interval.low, measure->change - reach),
					   fmax(measure->interval.high, measure->change + reach) };
}

/* Rounded, so that equal changes are not told apart by the error of a subtraction. */
static long long size_of(const struct diff_measure *measure)
{
	return llround(fabs(measure->change) * 1e9);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct diff_row *a = left, *b = right;
	const struct diff *diff = context;
	const struct diff_measure *of_a = &a->columns[diff->column],
				  *of_b = &b->columns[diff->column];

	return compare_numbers(size_of(of_b), size_of(of_a)) ?:
		       compare_numbers(of_b->change > 0, of_a->change > 0) ?:
		       compare_numbers(a->rank, b->rank);
}

static void judge(struct diff *diff, struct diff_event *event, struct confidence *confidence)
{
	size_t kept = 0;

	estimate(diff, event, &event->total, true,
		 &(struct confidence){ .error_rate = TOTAL_ERROR_RATE });
	event->total_regressed = diff->has_gate && diff->is_absolute && event->has_intervals &&
				 event->total.interval.low > diff->gate_points;
	vector_for_each(row, &event->rows) {
		const double *totals = row->columns[ORDER_TOTAL].shares;

		for (int column = 0; column < DIFF_COLUMNS; column++)
			estimate(diff, event, &row->columns[column], diff->is_absolute, confidence);
		row->regressed = diff->has_gate && event->has_intervals &&
				 row->columns[diff->column].interval.low > diff->gate_points;
		if (fmax(totals[BEFORE], totals[AFTER]) >= diff->report.percent_limit)
			event->rows.items[kept++] = *row;
	}
	event->rows.size = kept;
	if (kept)
		qsort_r(event->rows.items, kept, sizeof(struct diff_row), compare_rows, diff);
}

void diff_compare_rows(struct diff *diff)
{
	vector_for_each(event, &diff->events) {
		join(diff, event);
		diff->rows_compared += event->rows.size;
	}

	struct confidence confidence = { .error_rate =
						 DIFF_ERROR_RATE / fmax(diff->rows_compared, 1) };

	vector_for_each(event, &diff->events)
		judge(diff, event, &confidence);
}
