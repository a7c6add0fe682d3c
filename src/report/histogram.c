#include "report/histogram.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "profile/stacks.h"

struct amount {
	uint64_t weight, samples;
};

/* What the walk touches for each frame, kept small. */
struct running_total {
	struct amount amount;
	uint32_t on_path; /* how many times the current stack has this code */
	uint32_t depth;	  /* 1 + the least so far; 0 if the group has not met this code */
};

/*
 * Sums one group at a time, in one walk over the part of the tree that its samples have. A code's
 * total is what was sampled between entering and leaving it. The arrays are indexed by code, and
 * the list says what to collect and clear afterwards: a group costs only what it touches.
 */
struct summer {
	const struct row_keys *keys;
	double percent_limit;
	stack_path path;
	label_list codes;	/* of the path, root first */
	label_list code_starts; /* where each node's begin */
	struct amount sampled;	/* so far */
	struct running_total *totals;
	struct amount *selves;
	uint32_t *met_codes, met_count;
};

static void add_amount(struct amount *sum, struct amount amount)
{
	sum->weight += amount.weight;
	sum->samples += amount.samples;
}

static inline void enter_code(struct summer *summer, uint32_t code)
{
	struct running_total *total = &summer->totals[code];

	vector_push(&summer->codes, code);
	if (total->on_path++)
		return;
	if (!total->depth)
		summer->met_codes[summer->met_count++] = code;
	total->depth = MIN(total->depth ?: UINT32_MAX, summer->codes.size);
	total->amount.weight -= summer->sampled.weight;
	total->amount.samples -= summer->sampled.samples;
}

static void leave_codes(struct summer *summer, size_t kept)
{
	while (summer->codes.size > kept) {
		struct running_total *total =
			&summer->totals[summer->codes.items[--summer->codes.size]];

		if (!--total->on_path)
			add_amount(&total->amount, summer->sampled);
	}
}

static void move_to(struct summer *summer, uint32_t stack)
{
	const struct profile *profile = row_keys_profile(summer->keys);
	const struct sites *sites = row_keys_sites(summer->keys);
	uint32_t kept = stack_path_move(&summer->path, profile, stack);

	if (kept < summer->code_starts.size)
		leave_codes(summer, summer->code_starts.items[kept]);
	summer->code_starts.size = kept;
	for (size_t i = kept; i < summer->path.size; i++) {
		const uint32_t *range = &sites->starts[profile->nodes[summer->path.items[i]].value];

		vector_push(&summer->code_starts, summer->codes.size);
		for (uint32_t site = range[0]; site < range[1]; site++)
			enter_code(summer, sites->labels.items[site]);
	}
}

static bool needs_callers(const struct row_keys *keys)
{
	return row_keys_options(keys)->children && row_keys_code_count(keys) > 1;
}

static void add_sample(struct summer *summer, const struct profile_sample *sample)
{
	const struct row_keys *keys = summer->keys;
	uint32_t leaf = sites_leaf(row_keys_sites(keys), row_keys_profile(keys), sample->stack);
	struct amount amount = { sample->weight, sample->count };

	if (needs_callers(keys)) {
		move_to(summer, sample->stack);
	} else {
		leave_codes(summer, 0);
		enter_code(summer, leaf);
	}
	add_amount(&summer->selves[leaf], amount);
	add_amount(&summer->sampled, amount);
}

static void collect_rows(struct summer *summer, uint32_t group, struct histogram *histogram)
{
	for (uint32_t i = 0; i < summer->met_count; i++) {
		uint32_t code = summer->met_codes[i];
		struct running_total *total = &summer->totals[code];
		struct amount *self = &summer->selves[code];
		struct histogram_row row = {
			.group = group,
			.code = code,
			.depth = total->depth - 1,
			.self = self->weight,
			.total = total->amount.weight,
			.self_samples = self->samples,
			.total_samples = total->amount.samples,
		};

		if (percent_of(row.total, histogram->weight) >= summer->percent_limit)
			vector_push(&histogram->rows, row);
		*total = (struct running_total){ 0 };
		*self = (struct amount){ 0 };
	}
	summer->met_count = 0;
}

static void sum_rows(const struct row_keys *keys, double percent_limit, struct histogram *histogram)
{
	const struct profile_sample *samples = histogram->selection->samples.items;
	size_t count = histogram->selection->samples.size;
	auto_mem uint32_t *order = row_keys_order(keys, histogram->selection, needs_callers(keys));
	struct summer summer = {
		.keys = keys,
		.percent_limit = percent_limit,
		.totals = xcalloc(row_keys_code_count(keys), sizeof(*summer.totals)),
		.selves = xcalloc(row_keys_code_count(keys), sizeof(*summer.selves)),
		.met_codes = xcalloc(row_keys_code_count(keys), sizeof(*summer.met_codes)),
	};

	for (size_t i = 0; i < count;) {
		uint32_t group = row_keys_group(keys, &samples[order[i]]);

		for (; i < count && row_keys_group(keys, &samples[order[i]]) == group; i++)
			add_sample(&summer, &samples[order[i]]);
		move_to(&summer, NO_NODE);
		leave_codes(&summer, 0);
		collect_rows(&summer, group, histogram);
	}
	vector_deinit(&summer.path);
	vector_deinit(&summer.codes);
	vector_deinit(&summer.code_starts);
	free(summer.totals);
	free(summer.selves);
	free(summer.met_codes);
}

static int compare_values(struct key_value a, struct key_value b)
{
	if (!a.text || !b.text)
		return compare_numbers(a.number, b.number);
	return (a.text == b.text ? 0 : strcmp(a.text, b.text)) ?: compare_numbers(a.kind, b.kind) ?: a.inlined - b.inlined;
}

/* Among equal totals callers come before their callees, so that a chain reads downwards. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct histogram_row *a = left, *b = right;
	const struct row_keys *keys = context;
	const struct report_options *options = row_keys_options(keys);
	int by_total = compare_numbers(b->total, a->total);
	int by_self = compare_numbers(b->self, a->self);
	int order = options->order == ORDER_SELF ? by_self ?: by_total : by_total ?: -by_self;

	/* Times have equally many decimals. */
	if (report_has_key(options, SORT_TIME)) {
		const char *x = row_value(keys, a, SORT_TIME).text,
			   *y = row_value(keys, b, SORT_TIME).text;

		order = compare_numbers(strlen(x), strlen(y)) ?: strcmp(x, y) ?: order;
	}
	if (!order)
		order = compare_numbers(a->depth, b->depth);
	for (unsigned int i = 0; !order && i < options->key_count; i++)
		order = compare_values(row_value(keys, a, options->keys[i]),
				       row_value(keys, b, options->keys[i]));
	return order;
}

static struct histogram *build(const struct row_keys *keys, const struct profile_event *event,
			       double percent_limit)
{
	struct histogram *histogram = xcalloc(1, sizeof(*histogram));

	histogram->selection = selection_new(row_keys_profile(keys), event, row_keys_options(keys));
	histogram->weight = histogram->selection->whole;
	sum_rows(keys, percent_limit, histogram);
	if (histogram->rows.size)
		qsort_r(histogram->rows.items, histogram->rows.size, sizeof(struct histogram_row),
			compare_rows, (void *)keys);
	return histogram;
}

struct histogram *histogram_new(const struct row_keys *keys, const struct profile_event *event)
{
	return build(keys, event, row_keys_options(keys)->percent_limit);
}

struct histogram *histogram_new_whole(const struct row_keys *keys,
				      const struct profile_event *event)
{
	return build(keys, event, 0);
}

void histogram_free(struct histogram *histogram)
{
	if (!histogram)
		return;
	vector_deinit(&histogram->rows);
	selection_free(histogram->selection);
	free(histogram);
}
