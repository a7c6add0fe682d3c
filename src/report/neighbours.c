/* Who calls a row, and whom it calls. */
#include "base/alloc.h"
#include "report/call_graph.h"

struct tally {
	uint32_t place;			     /* 1 + the index of its row */
	const struct profile_sample *latest; /* so that a recursive call counts once */
};

static void add_call(row_list *rows, struct tally *tallies, struct histogram_row row,
		     const struct profile_sample *sample)
{
	struct tally *tally = &tallies[row.code];

	if (take_leaving(tally->latest, sample) == sample)
		return;
	if (!tally->place) {
		vector_push(rows, row);
		tally->place = rows->size;
	}
	rows->items[tally->place - 1].total += sample->weight;
	rows->items[tally->place - 1].total_samples += sample->count;
}

static int compare_totals(const void *left, const void *right)
{
	const struct histogram_row *a = left, *b = right;

	return compare_numbers(b->total, a->total) ?: compare_numbers(a->code, b->code);
}

void row_neighbours(const struct row_keys *keys, const struct histogram *histogram,
		    const struct histogram_row *row, row_list *callers, row_list *callees)
{
	auto_mem struct tally *above = xcalloc(row_keys_code_count(keys), sizeof(*above));
	auto_mem struct tally *below = xcalloc(row_keys_code_count(keys), sizeof(*below));
	auto_vector label_list codes = { 0 };

	callers->size = callees->size = 0;
	vector_for_each(sample, &histogram->selection->samples) {
		if (row_keys_group(keys, sample) != row->group)
			continue;
		sites_expand(row_keys_sites(keys), &row_keys_profile(keys)->stacks[sample->stack],
			     &codes);
		for (size_t i = 1; i < codes.size; i++) {
			struct histogram_row caller = { .group = row->group,
							.code = codes.items[i - 1] };
			struct histogram_row callee = { .group = row->group,
							.code = codes.items[i] };

			if (callee.code == row->code && caller.code != row->code)
				add_call(callers, above, caller, sample);
			else if (caller.code == row->code && callee.code != row->code)
				add_call(callees, below, callee, sample);
		}
	}
	vector_sort(callers, compare_totals);
	vector_sort(callees, compare_totals);
}
