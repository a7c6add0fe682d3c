#include "report/side_by_side.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "report/counts.h"

static void join_rows(struct side_by_side *table)
{
	auto_intern struct intern ids = INTERN_FIXED(uint32_t[2]);

	for (uint32_t event = 0; event < table->event_count; event++) {
		vector_for_each(row, &table->histograms[event]->rows) {
			const uint32_t key[2] = { row->group, row->code };
			size_t first =
				(size_t)intern_add(&ids, key, sizeof(key)) * table->event_count;

			while (table->cells.size < first + table->event_count)
				vector_push(&table->cells,
					    (struct histogram_row){ .group = row->group,
								    .code = row->code });
			table->cells.items[first + event] = *row;
		}
	}
	table->row_count = ids.count;
}

static void drop_small_rows(struct side_by_side *table, double percent_limit)
{
	size_t kept = 0;

	for (size_t row = 0; row < table->row_count; row++) {
		const struct histogram_row *cells = side_by_side_row(table, row);
		bool shown = false;

		for (uint32_t event = 0; event < table->event_count; event++)
			shown |= percent_of(cells[event].total, table->histograms[event]->weight) >=
				 percent_limit;
		if (shown)
			memmove(&table->cells.items[kept++ * table->event_count], cells,
				table->event_count * sizeof(*cells));
	}
	table->row_count = kept;
	table->cells.size = kept * table->event_count;
}

int side_by_side_new(const struct row_keys *keys, struct side_by_side **ret, struct error *err)
{
	const struct report_options *options = row_keys_options(keys);
	const struct profile *profile = row_keys_profile(keys);
	const struct profile_event *pair[2];

	if (options->ratio && report_find_ratio(profile, options->ratio, pair, err) < 0)
		return -1;

	struct side_by_side *table = xcalloc(1, sizeof(*table));

	if (options->ratio) {
		table->has_ratio = true;
		table->above = pair[0] - profile->events;
		table->below = pair[1] - profile->events;
		table->scale = counts_scale(&pair[0]->info) / counts_scale(&pair[1]->info);
		table->totals_compare =
			options->children && pair[0]->info.has_stacks == pair[1]->info.has_stacks;
	}
	table->event_count = profile->event_count;
	table->histograms = xcalloc(profile->event_count, sizeof(struct histogram *));
	for (uint32_t i = 0; i < profile->event_count; i++)
		table->histograms[i] = histogram_new_whole(keys, &profile->events[i]);
	join_rows(table);
	drop_small_rows(table, options->percent_limit);
	*ret = table;
	return 0;
}

void side_by_side_free(struct side_by_side *table)
{
	if (!table)
		return;
	for (uint32_t i = 0; i < table->event_count; i++)
		histogram_free(table->histograms[i]);
	free(table->histograms);
	vector_deinit(&table->cells);
	free(table);
}

static double ratio(const struct side_by_side *table, uint64_t above, uint64_t below)
{
	return below ? table->scale * above / below : NAN;
}

double side_by_side_self_ratio(const struct side_by_side *table, const struct histogram_row *cells)
{
	return ratio(table, cells[table->above].self, cells[table->below].self);
}

double side_by_side_total_ratio(const struct side_by_side *table, const struct histogram_row *cells)
{
	return table->totals_compare
		       ? ratio(table, cells[table->above].total, cells[table->below].total)
		       : NAN;
}

double side_by_side_overall_ratio(const struct side_by_side *table)
{
	return ratio(table, table->histograms[table->above]->selection->weight,
		     table->histograms[table->below]->selection->weight);
}
