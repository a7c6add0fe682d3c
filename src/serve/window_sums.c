#include "serve/window_sums.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/histogram.h"
#include "serve/exposition.h"

/* The hottest functions are those of about a minute, so that no usual scrape skips a window. */
#define RECENT_NS (59 * NS_PER_SECOND)
#define SLICE_NS (RECENT_NS / (SLICES - 1))
#define SLICES 7
/* What is beyond these stays in the event's whole, and so counts as "[other]". */
#define FUNCTIONS_PER_WINDOW 256
#define FUNCTIONS_PER_SLICE 2048
/* Below this, a place in the list is chance, and each newcomer is a new series for Prometheus. */
#define MIN_SHARE 0.005
#define OTHER "[other]"
/* Shown from 0 on, since rate() misses the first value of a series. */
#define USUAL_LOSS "buffer-full"

enum counter {
	COUNTER_TAKEN,
	COUNTER_REPORTED,
	COUNTER_LOST,
	COUNTER_TRUNCATED,
	COUNTER_THROTTLED,
	COUNTER_WEIGHT,
	COUNTER_COUNT,
};

static const struct {
	const char *name, *help;
} counters[] = {
	[COUNTER_TAKEN] = { "samples_taken_total",
			    "Samples taken: those reported plus those lost." },
	[COUNTER_REPORTED] = { "samples_total", "Samples reported in closed windows." },
	[COUNTER_LOST] = { "samples_lost_total", "Samples lost before their window closed." },
	[COUNTER_TRUNCATED] = { "samples_truncated_total", "Samples whose stack is incomplete." },
	[COUNTER_THROTTLED] = { "throttles_total",
				"Times that the kernel paused an event for sampling too fast." },
	[COUNTER_WEIGHT] = { "event_weight_total", "The sum of the reported samples' periods." },
};

/* Weights of some consecutive windows. */
struct slice {
	uint64_t duration_ns;
	struct series events, functions; /* a function's labels start with its event's */
};

struct window_sums {
	pthread_mutex_t lock;
	struct series counters[COUNTER_COUNT];
	struct slice slices[SLICES]; /* newest first */
	_Atomic uint64_t last_end_ns;
};

struct window_sums *window_sums_new(void)
{
	struct window_sums *sums = xmalloc(sizeof(*sums));

	*sums = (struct window_sums){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return sums;
}

static void slice_deinit(struct slice *slice)
{
	series_deinit(&slice->events);
	series_deinit(&slice->functions);
}

void window_sums_free(struct window_sums *sums)
{
	if (!sums)
		return;
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		series_deinit(&sums->counters[i]);
	for (size_t i = 0; i < SLICES; i++)
		slice_deinit(&sums->slices[i]);
	free(sums);
}

static void count_event(struct window_sums *sums, const struct profile_event *event)
{
	const struct profile_event_info *info = &event->info;
	auto_mem char *labels = labels_text("event", info->name, NULL);
	auto_mem char *with_unit = labels_text("event", info->name, "unit", info->unit, NULL);
	auto_mem char *usual_loss = labels_text("event", info->name, "reason", USUAL_LOSS, NULL);

	series_add(&sums->counters[COUNTER_TAKEN], labels, info->taken);
	series_add(&sums->counters[COUNTER_REPORTED], labels, event->reported);
	series_add(&sums->counters[COUNTER_TRUNCATED], labels, info->truncated);
	series_add(&sums->counters[COUNTER_THROTTLED], labels, info->throttled);
	series_add(&sums->counters[COUNTER_WEIGHT], with_unit, event->weight);
	series_add(&sums->slices[0].events, labels, event->weight);
	series_add(&sums->counters[COUNTER_LOST], usual_loss, 0);
	for (size_t i = 0; i < event->loss_count; i++) {
		auto_mem char *with_reason =
			labels_text("event", info->name, "reason", event->losses[i].reason, NULL);

		series_add(&sums->counters[COUNTER_LOST], with_reason, event->losses[i].count);
	}
}

static void add_functions(struct series *functions, const struct row_keys *keys,
			  const struct profile_event *event)
{
	auto_free(histogram) struct histogram *histogram = histogram_new_whole(keys, event);

	for (size_t i = 0; i < histogram->rows.size && i < FUNCTIONS_PER_WINDOW; i++) {
		const struct histogram_row *row = &histogram->rows.items[i];
		auto_mem char *labels = labels_text("event", event->info.name, "dso",
						    row_value(keys, row, SORT_DSO).text, "symbol",
						    row_value(keys, row, SORT_SYMBOL).text, NULL);

		series_add(functions, labels, row->self);
	}
}

static void make_room(struct window_sums *sums)
{
	if (sums->slices[0].duration_ns < SLICE_NS)
		return;
	slice_deinit(&sums->slices[SLICES - 1]);
	memmove(sums->slices + 1, sums->slices, (SLICES - 1) * sizeof(*sums->slices));
	sums->slices[0] = (struct slice){ 0 };
}

struct ranked {
	const char *labels;
	double weight;
};

typedef VECTOR(struct ranked) ranking;

static int heaviest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return compare_numbers(b->weight, a->weight) ?: strcmp(a->labels, b->labels);
}

static void rank(const struct series *series, ranking *ret)
{
	for (uint32_t id = 0; id < series->labels.count; id++)
		vector_push(ret, (struct ranked){ intern_string(&series->labels, id),
						  series->values.items[id] });
	vector_sort(ret, heaviest_first);
}

static void keep_heavier_half(struct series *series)
{
	auto_vector ranking ranks = { 0 };
	struct series kept = { 0 };

	rank(series, &ranks);
	for (size_t i = 0; i < ranks.size / 2; i++)
		series_add(&kept, ranks.items[i].labels, ranks.items[i].weight);
	series_deinit(series);
	*series = kept;
}

void window_sums_add(void *context, const struct profile *window,
		     const struct piece *piece __attribute__((unused)))
{
	struct window_sums *sums = context;
	struct slice *slice = &sums->slices[0];
	struct report_options options = report_options_default();

	options.keys[0] = SORT_DSO;
	options.keys[1] = SORT_SYMBOL;
	options.key_count = 2;
	options.children = false;
	options.inline_frames = false;

	auto_free(row_keys) struct row_keys *keys = row_keys_new(window, &options);

	pthread_mutex_lock(&sums->lock);
	make_room(sums);
	slice->duration_ns += window->duration_ns;
	sums->last_end_ns = window->start_time_ns + window->duration_ns;
	for (uint32_t i = 0; i < window->event_count; i++) {
		if (slice->functions.labels.count > FUNCTIONS_PER_SLICE)
			keep_heavier_half(&slice->functions);
		count_event(sums, &window->events[i]);
		add_functions(&slice->functions, keys, &window->events[i]);
	}
	pthread_mutex_unlock(&sums->lock);
}

static void add_series(struct series *sum, const struct series *more)
{
	for (uint32_t id = 0; id < more->labels.count; id++)
		series_add(sum, intern_string(&more->labels, id), more->values.items[id]);
}

static void add_shares(struct series *shares, const char *event, double whole,
		       const ranking *functions)
{
	auto_mem char *other = xasprintf("%s,dso=\"" OTHER "\",symbol=\"" OTHER "\"", event);
	double rest = whole;
	size_t shown = 0;

	vector_for_each(function, functions) {
		if (shown == HOTTEST_FUNCTIONS || function->weight < MIN_SHARE * whole)
			break;
		if (!starts_with(function->labels, event))
			continue;
		series_add(shares, function->labels, function->weight / whole);
		rest -= function->weight;
		shown++;
	}
	series_add(shares, other, rest > 0 ? rest / whole : 0);
}

static void print_hottest(const struct window_sums *sums, FILE *out)
{
	__attribute__((cleanup(slice_deinit))) struct slice recent = { 0 };
	auto_series struct series shares = { 0 };
	auto_vector ranking functions = { 0 };

	for (size_t i = 0; i < SLICES && recent.duration_ns < RECENT_NS; i++) {
		recent.duration_ns += sums->slices[i].duration_ns;
		add_series(&recent.events, &sums->slices[i].events);
		add_series(&recent.functions, &sums->slices[i].functions);
	}
	rank(&recent.functions, &functions);
	for (uint32_t id = 0; id < recent.events.labels.count; id++) {
		if (recent.events.values.items[id])
			add_shares(&shares, intern_string(&recent.events.labels, id),
				   recent.events.values.items[id], &functions);
	}
	series_print(&shares, out, "function_self_ratio",
		     "The hottest functions' own shares of an event, in about the last minute.");
}

uint64_t window_sums_last_end_ns(struct window_sums *sums)
{
	return sums->last_end_ns;
}

void window_sums_print(struct window_sums *sums, FILE *out)
{
	pthread_mutex_lock(&sums->lock);
	print_hottest(sums, out);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		series_print(&sums->counters[i], out, counters[i].name, counters[i].help);
	metric_describe(out, "last_window_timestamp_seconds", "When the newest window ended.");
	if (sums->last_end_ns)
		metric_print(out, "last_window_timestamp_seconds", "",
			     (double)sums->last_end_ns / NS_PER_SECOND);
	pthread_mutex_unlock(&sums->lock);
}
