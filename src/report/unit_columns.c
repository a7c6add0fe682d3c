#include "report/unit_columns.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "profile/labels.h"
#include "report/amounts.h"

#define CELL_WIDTH 11
#define BAR_WIDTH 40
#define OCTAVES 64

struct bucket {
	uint64_t ns, calls;
};

struct distribution {
	VECTOR(struct bucket) buckets; /* sorted in the end; a time may repeat */
	uint64_t calls;
};

struct unit_columns {
	const struct histogram *histogram;
	enum event_unit unit;
	bool children;
	struct distribution all;
	struct distribution *rows; /* NULL unless calls were timed */
};

static struct amount in_unit(uint64_t weight, enum event_unit unit)
{
	const struct amounts amounts = { .seconds_each = unit == UNIT_BYTES ? 0 : 1e-9,
					 .are_bytes = unit == UNIT_BYTES };

	return amount_text(&amounts, weight);
}

#define TIME_TEXT(ns) in_unit(ns, UNIT_NANOSECONDS).text

/* 0 if it has none. */
static uint64_t latency_of(const struct profile *profile, const struct profile_sample *sample)
{
	for (uint32_t i = 0; i < profile->label_sets[sample->labels].count; i++) {
		const struct profile_label *label = label_at(profile, sample->labels, i);

		if (!label->text && label->number > 0 && !strcmp(label->key, LABEL_LATENCY))
			return label->number;
	}
	return 0;
}

static int by_time(const void *left, const void *right)
{
	return compare_numbers(((const struct bucket *)left)->ns,
			       ((const struct bucket *)right)->ns);
}

static void compact(struct distribution *distribution)
{
	struct bucket *buckets = distribution->buckets.items;
	size_t kept = 0;

	vector_sort(&distribution->buckets, by_time);
	vector_for_each(bucket, &distribution->buckets) {
		if (kept && buckets[kept - 1].ns == bucket->ns)
			buckets[kept - 1].calls += bucket->calls;
		else
			buckets[kept++] = *bucket;
	}
	distribution->buckets.size = kept;
}

static void add_calls(struct distribution *distribution, struct bucket bucket)
{
	if (distribution->buckets.size == distribution->buckets.capacity) {
		compact(distribution);
		vector_reserve(&distribution->buckets, 2 * distribution->buckets.size + 1);
	}
	vector_push(&distribution->buckets, bucket);
	distribution->calls += bucket.calls;
}

/* The least time that so many percent of the calls did not exceed. */
static uint64_t percentile(const struct distribution *distribution, unsigned int percent)
{
	unsigned __int128 calls = 0;

	vector_for_each(bucket, &distribution->buckets) {
		calls += bucket->calls;
		if (calls * 100 >= (unsigned __int128)distribution->calls * percent)
			return bucket->ns;
	}
	return 0;
}

static struct distribution distribution_of(const struct profile *profile,
					   const struct selection *selection)
{
	struct distribution all = { 0 };

	vector_for_each(sample, &selection->samples) {
		struct bucket bucket = { latency_of(profile, sample), sample->count };

		if (bucket.ns && bucket.calls)
			add_calls(&all, bucket);
	}
	compact(&all);
	return all;
}

struct row_key {
	uint32_t group, code;
};

/* A call counts once in each row that its stack has. */
static void distribute_over_rows(struct unit_columns *columns, const struct row_keys *keys)
{
	const struct profile *profile = row_keys_profile(keys);
	const struct histogram *histogram = columns->histogram;
	auto_intern struct intern rows = INTERN_FIXED(struct row_key);
	auto_mem const void **last_counted = xcalloc(histogram->rows.size, sizeof(*last_counted));
	auto_vector label_list codes = { 0 };

	columns->rows = xcalloc(histogram->rows.size, sizeof(*columns->rows));
	vector_for_each(row, &histogram->rows)
		intern_add(&rows, &(struct row_key){ row->group, row->code },
			   sizeof(struct row_key));
	vector_for_each(sample, &histogram->selection->samples) {
		struct bucket bucket = { latency_of(profile, sample), sample->count };
		struct row_key key = { .group = row_keys_group(keys, sample) };
		uint32_t row;

		sites_expand(row_keys_sites(keys), profile, sample->stack, &codes);
		for (size_t i = columns->children ? 0 : codes.size - 1; bucket.ns && i < codes.size;
		     i++) {
			key.code = codes.items[i];
			if (intern_find(&rows, &key, sizeof(key), &row) &&
			    take_leaving(last_counted[row], sample) != sample)
				add_calls(&columns->rows[row], bucket);
		}
	}
	for (size_t row = 0; row < histogram->rows.size; row++)
		compact(&columns->rows[row]);
}

struct unit_columns *unit_columns_new(const struct row_keys *keys,
				      const struct profile_event *event,
				      const struct histogram *histogram)
{
	const struct event_desc *desc = &event->info.desc;
	const struct report_options *options = row_keys_options(keys);

	/* Scripts read the tables of the clocks, and of other tools' profiles, by their columns. */
	if (!*event->info.attributes ||
	    (desc->kind != EVENT_OCCURRENCES && desc->kind != EVENT_HELD) ||
	    (desc->unit != UNIT_BYTES && desc->unit != UNIT_NANOSECONDS))
		return NULL;

	struct unit_columns *columns = xmalloc(sizeof(*columns));

	*columns = (struct unit_columns){
		histogram, options->value == VALUE_PERIOD ? desc->unit : UNIT_COUNT,
		options->children,
		.all = distribution_of(row_keys_profile(keys), histogram->selection)
	};
	if (columns->all.calls)
		distribute_over_rows(columns, keys);
	return columns;
}

void unit_columns_free(struct unit_columns *columns)
{
	if (!columns)
		return;
	for (size_t row = 0; columns->rows && row < columns->histogram->rows.size; row++)
		vector_deinit(&columns->rows[row].buckets);
	vector_deinit(&columns->all.buckets);
	free(columns->rows);
	free(columns);
}

struct octaves {
	uint64_t calls[OCTAVES], most;
	int first, last;
};

static struct octaves octaves_of(const struct distribution *distribution)
{
	struct octaves octaves = { .first = OCTAVES - 1 };

	vector_for_each(bucket, &distribution->buckets) {
		octaves.last = OCTAVES - 1 - __builtin_clzll(bucket->ns);
		octaves.first = MIN(octaves.first, octaves.last);
		octaves.calls[octaves.last] += bucket->calls;
		octaves.most = MAX(octaves.most, octaves.calls[octaves.last]);
	}
	return octaves;
}

static uint64_t start_of_octave(unsigned int octave)
{
	return 1ULL << octave % OCTAVES;
}

/* Rounded up, so that a single call shows. */
static int scaled(const struct octaves *octaves, int octave, int steps)
{
	return ((unsigned __int128)octaves->calls[octave] * steps + octaves->most - 1) /
	       MAX(octaves->most, 1);
}

static char *summary_of(const struct distribution *all)
{
	return xasprintf("Calls: %" PRIu64 ", median %s, 99th percentile %s, maximum %s",
			 all->calls, TIME_TEXT(percentile(all, 50)), TIME_TEXT(percentile(all, 99)),
			 TIME_TEXT(percentile(all, 100)));
}

void unit_columns_print_header(const struct unit_columns *columns, FILE *out)
{
	if (!columns)
		return;
	if (columns->unit != UNIT_COUNT)
		fprintf(out, "# Total: %s\n#\n",
			in_unit(columns->histogram->selection->weight, columns->unit).text);
	if (!columns->all.calls)
		return;

	auto_mem char *summary = summary_of(&columns->all);
	struct octaves octaves = octaves_of(&columns->all);

	fprintf(out, "# %s\n", summary);
	for (int octave = octaves.first; octave <= octaves.last; octave++) {
		fprintf(out, "# %9s to %7s %10" PRIu64 "%s", TIME_TEXT(start_of_octave(octave)),
			TIME_TEXT(2 * start_of_octave(octave)), octaves.calls[octave],
			octaves.calls[octave] ? " " : "");
		for (int i = scaled(&octaves, octave, BAR_WIDTH); i > 0; i--)
			fputc('*', out);
		fputc('\n', out);
	}
	fputs("#\n", out);
}

size_t unit_columns_width(const struct unit_columns *columns)
{
	return columns ? CELL_WIDTH * ((columns->unit != UNIT_COUNT) + (columns->rows ? 4UL : 0))
		       : 0;
}

void unit_columns_print_titles(const struct unit_columns *columns, FILE *out)
{
	if (columns && columns->unit != UNIT_COUNT)
		fprintf(out, "%*s", CELL_WIDTH, columns->unit == UNIT_BYTES ? "Bytes" : "Time");
	if (columns && columns->rows)
		fprintf(out, "%*s%*s%*s%*s", CELL_WIDTH, "Calls", CELL_WIDTH, "Median", CELL_WIDTH,
			"99%", CELL_WIDTH, "Maximum");
}

void unit_columns_print_row(const struct unit_columns *columns, const struct histogram_row *row,
			    FILE *out)
{
	if (columns && columns->unit != UNIT_COUNT)
		fprintf(out, "%*s", CELL_WIDTH, in_unit(row->total, columns->unit).text);
	if (!columns || !columns->rows)
		return;

	const struct distribution *calls = &columns->rows[row - columns->histogram->rows.items];

	fprintf(out, "  %*" PRIu64 "%*s%*s%*s", CELL_WIDTH - 2, calls->calls, CELL_WIDTH,
		TIME_TEXT(percentile(calls, 50)), CELL_WIDTH, TIME_TEXT(percentile(calls, 99)),
		CELL_WIDTH, TIME_TEXT(percentile(calls, 100)));
}

void unit_columns_put_json(const struct unit_columns *columns, const struct histogram_row *row,
			   json_t *object)
{
	if (!columns || !columns->rows)
		return;

	const struct distribution *calls =
		row ? &columns->rows[row - columns->histogram->rows.items] : &columns->all;
	json_t *latency = must_have(json_object());

	json_put(latency, "calls", json_count(calls->calls));
	json_put(latency, "median_ns", json_count(percentile(calls, 50)));
	json_put(latency, "p99_ns", json_count(percentile(calls, 99)));
	json_put(latency, "max_ns", json_count(percentile(calls, 100)));
	if (!row) {
		json_t *buckets = must_have(json_array());

		vector_for_each(bucket, &calls->buckets)
			json_array_append_new(
				buckets,
				must_have(json_pack("{s:o, s:o}", "ns", json_count(bucket->ns),
						    "calls", json_count(bucket->calls))));
		json_put(latency, "histogram", buckets);
	}
	json_put(object, "latency", latency);
}

char *latency_notice(const struct profile *profile, const struct profile_event *event,
		     const struct report_options *options)
{
	static const char *const bars[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

	if (event->info.desc.unit != UNIT_NANOSECONDS || event->info.desc.kind != EVENT_OCCURRENCES)
		return NULL;

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_vector struct distribution all = distribution_of(profile, selection);

	if (!all.calls)
		return NULL;

	auto_mem char *summary = summary_of(&all);
	struct octaves octaves = octaves_of(&all);
	char chart[OCTAVES * sizeof("█")] = "", *end = chart;

	for (int octave = octaves.first; octave <= octaves.last; octave++)
		end = stpcpy(end, bars[scaled(&octaves, octave, ARRAY_SIZE(bars) - 1)]);
	return xasprintf("%s. By doublings: %s %s %s", summary,
			 TIME_TEXT(start_of_octave(octaves.first)), chart,
			 TIME_TEXT(2 * start_of_octave(octaves.last)));
}
