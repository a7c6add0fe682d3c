#include "report/histogram.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "report/counting_sort.h"

struct amount {
	uint64_t weight, samples;
};

/* What a walk touches for each frame, kept small. */
struct running_total {
	struct amount amount;
	uint32_t last_walk; /* 0: the group has not met this code */
	uint32_t depth;
};

struct stack_sum {
	uint32_t stack;
	struct amount amount;
};

/*
 * Sums one group at a time in arrays that are indexed by code, so that a walk needs no hashing.
 * The lists say what to collect and clear afterwards: a group costs only what it touches.
 */
struct summer {
	const struct row_keys *keys;
	double percent_limit;
	uint32_t *stack_places; /* 1 + the stack's index in `stacks`, or 0 */
	VECTOR(struct stack_sum) stacks;
	struct running_total *totals;
	struct amount *selves;
	uint32_t *met_codes, met_count;
};

static void add_amount(struct amount *sum, struct amount amount)
{
	sum->weight += amount.weight;
	sum->samples += amount.samples;
}

/* Threads and CPUs of one group often share a stack, which is then walked only once. */
static void add_to_stack(struct summer *summer, const struct profile_sample *sample)
{
	uint32_t *place = &summer->stack_places[sample->stack];

	if (!*place) {
		vector_push(&summer->stacks, (struct stack_sum){ .stack = sample->stack });
		*place = summer->stacks.size;
	}
	add_amount(&summer->stacks.items[*place - 1].amount,
		   (struct amount){ sample->weight, sample->count });
}

static inline void add_total_once(struct summer *summer, uint32_t code, uint32_t walk,
				  uint32_t depth, struct amount amount)
{
	struct running_total *total = &summer->totals[code];

	if (total->last_walk == walk)
		return;
	if (!total->last_walk) {
		summer->met_codes[summer->met_count++] = code;
		total->depth = depth;
	}
	total->last_walk = walk;
	total->depth = MIN(total->depth, depth);
	add_amount(&total->amount, amount);
}

static void sum_stacks(struct summer *summer)
{
	const struct row_keys *keys = summer->keys;
	const struct profile_stack *stacks = row_keys_profile(keys)->stacks;
	const uint32_t *starts = row_keys_sites(keys)->starts;
	const uint32_t *codes = row_keys_sites(keys)->labels.items;
	bool walks = row_keys_options(keys)->children && row_keys_code_count(keys) > 1;
	uint32_t walk = 0;

	vector_for_each(sum, &summer->stacks) {
		const struct profile_stack stack = stacks[sum->stack];
		const struct amount amount = sum->amount;
		uint32_t leaf = codes[starts[stack.frames[0] + 1] - 1], depth = 0;

		walk++;
		summer->stack_places[sum->stack] = 0;
		add_amount(&summer->selves[leaf], amount);
		if (!walks) {
			add_total_once(summer, leaf, walk, 0, amount);
			continue;
		}
		for (uint32_t i = stack.depth; i--;) {
			uint32_t frame = stack.frames[i], end = starts[frame + 1];

			for (uint32_t site = starts[frame]; site < end; site++)
				add_total_once(summer, codes[site], walk, depth++, amount);
		}
	}
	summer->stacks.size = 0;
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
			.depth = total->depth,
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
	uint32_t count = histogram->selection->samples.size, group_count = 0;
	auto_mem uint32_t *groups = xcalloc(count, sizeof(*groups));

	for (uint32_t i = 0; i < count; i++) {
		groups[i] = row_keys_group(keys, &samples[i]);
		group_count = MAX(group_count, groups[i] + 1);
	}

	auto_mem uint32_t *order = counting_sort(NULL, count, groups, group_count);
	struct summer summer = {
		.keys = keys,
		.percent_limit = percent_limit,
		.stack_places =
			xcalloc(row_keys_profile(keys)->stack_count, sizeof(*summer.stack_places)),
		.totals = xcalloc(row_keys_code_count(keys), sizeof(*summer.totals)),
		.selves = xcalloc(row_keys_code_count(keys), sizeof(*summer.selves)),
		.met_codes = xcalloc(row_keys_code_count(keys), sizeof(*summer.met_codes)),
	};

	for (uint32_t group = 0, i = 0; group < group_count; group++) {
		for (; i < count && groups[order[i]] == group; i++)
			add_to_stack(&summer, &samples[order[i]]);
		sum_stacks(&summer);
		collect_rows(&summer, group, histogram);
	}
	vector_deinit(&summer.stacks);
	free(summer.stack_places);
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
