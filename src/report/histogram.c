#include "report/histogram.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "report/sites.h"

/* In both keys, strings are ids, and whatever -s does not name is zero. */
struct group_key {
	uint32_t comm, cgroup;
	int32_t pid, tid, cpu;
};

struct code_key {
	uint32_t dso, symbol, kind;
};

struct row_keys {
	const struct profile *profile;
	const struct report_options *options;
	bool uses[SORT_KEY_COUNT];
	struct intern strings, groups, codes;
	uint32_t *task_groups;
	struct sites sites; /* labelled with codes */
};

static uint32_t string_key(struct row_keys *keys, enum sort_key key, const char *text)
{
	return keys->uses[key] ? intern_add_string(&keys->strings, name_or_unknown(text)) : 0;
}

static uint32_t code_of_site(const struct site *site, void *context)
{
	struct row_keys *keys = context;
	struct code_key key = {
		.dso = string_key(keys, SORT_DSO, site->dso),
		.symbol = string_key(keys, SORT_SYMBOL, site->symbol),
		.kind = keys->uses[SORT_SYMBOL] && site->kind != CODE_JIT ? site->kind : CODE_USER,
	};

	return intern_add(&keys->codes, &key, sizeof(key));
}

static uint32_t group_of_task(struct row_keys *keys, const struct profile_task *task)
{
	struct group_key key = {
		.comm = string_key(keys, SORT_COMM, task->comm),
		.cgroup = string_key(keys, SORT_CGROUP, task->cgroup),
		.pid = keys->uses[SORT_PID] ? task->pid : 0,
		.tid = keys->uses[SORT_TID] ? task->tid : 0,
		.cpu = keys->uses[SORT_CPU] ? task->cpu : 0,
	};

	return intern_add(&keys->groups, &key, sizeof(key));
}

struct row_keys *row_keys_new(const struct profile *profile, const struct report_options *options)
{
	struct row_keys *keys = xcalloc(1, sizeof(*keys));

	keys->profile = profile;
	keys->options = options;
	keys->groups = INTERN_FIXED(struct group_key);
	keys->codes = INTERN_FIXED(struct code_key);
	for (unsigned int i = 0; i < options->key_count; i++)
		keys->uses[options->keys[i]] = true;
	keys->task_groups = xcalloc(profile->task_count, sizeof(*keys->task_groups));
	for (uint32_t i = 0; i < profile->task_count; i++)
		keys->task_groups[i] = group_of_task(keys, &profile->tasks[i]);
	sites_init(&keys->sites, profile, options, code_of_site, keys);
	return keys;
}

void row_keys_free(struct row_keys *keys)
{
	if (!keys)
		return;
	intern_deinit(&keys->strings);
	intern_deinit(&keys->groups);
	intern_deinit(&keys->codes);
	sites_deinit(&keys->sites);
	free(keys->task_groups);
	free(keys);
}

struct key_value row_value(const struct row_keys *keys, const struct histogram_row *row,
			   enum sort_key key)
{
	const struct group_key *group = intern_key(&keys->groups, row->group, NULL);
	const struct code_key *code = intern_key(&keys->codes, row->code, NULL);

	switch (key) {
	case SORT_COMM:
		return (struct key_value){ .text = intern_string(&keys->strings, group->comm) };
	case SORT_CGROUP:
		return (struct key_value){ .text = intern_string(&keys->strings, group->cgroup) };
	case SORT_DSO:
		return (struct key_value){ .text = intern_string(&keys->strings, code->dso) };
	case SORT_SYMBOL:
		return (struct key_value){ .text = intern_string(&keys->strings, code->symbol),
					   .kind = code->kind };
	case SORT_PID:
		return (struct key_value){ .number = group->pid };
	case SORT_TID:
		return (struct key_value){ .number = group->tid };
	case SORT_CPU:
		return (struct key_value){ .number = group->cpu };
	default:
		break;
	}
	abort();
}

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
	uint64_t weight = report_weight(summer->keys->options, sample->count, sample->weight);

	if (!*place) {
		vector_push(&summer->stacks, (struct stack_sum){ .stack = sample->stack });
		*place = summer->stacks.size;
	}
	add_amount(&summer->stacks.items[*place - 1].amount,
		   (struct amount){ weight, sample->count });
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
	const uint32_t *starts = keys->sites.starts, *codes = keys->sites.labels.items;
	bool walks = keys->options->children && (keys->uses[SORT_DSO] || keys->uses[SORT_SYMBOL]);
	uint32_t walk = 0;

	vector_for_each(sum, &summer->stacks) {
		const struct profile_stack stack = keys->profile->stacks[sum->stack];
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

		if (percent_of(row.total, histogram->weight) >=
		    summer->keys->options->percent_limit)
			vector_push(&histogram->rows, row);
		*total = (struct running_total){ 0 };
		*self = (struct amount){ 0 };
	}
	summer->met_count = 0;
}

/* A counting sort of the samples' indexes. `ends` gets where each group ends. */
static uint32_t *samples_by_group(const struct row_keys *keys, const struct profile_event *event,
				  uint32_t *ends)
{
	uint32_t *order = xcalloc(event->sample_count, sizeof(*order));

	for (size_t i = 0; i < event->sample_count; i++)
		ends[keys->task_groups[event->samples[i].task]]++;
	for (uint32_t group = 0, start = 0; group < keys->groups.count; group++)
		start += take_leaving(ends[group], start);
	for (size_t i = 0; i < event->sample_count; i++)
		order[ends[keys->task_groups[event->samples[i].task]]++] = i;
	return order;
}

static void sum_rows(const struct row_keys *keys, const struct profile_event *event,
		     struct histogram *histogram)
{
	auto_mem uint32_t *ends = xcalloc(keys->groups.count, sizeof(*ends));
	auto_mem uint32_t *order = samples_by_group(keys, event, ends);
	struct summer summer = {
		.keys = keys,
		.stack_places = xcalloc(keys->profile->stack_count, sizeof(*summer.stack_places)),
		.totals = xcalloc(keys->codes.count, sizeof(*summer.totals)),
		.selves = xcalloc(keys->codes.count, sizeof(*summer.selves)),
		.met_codes = xcalloc(keys->codes.count, sizeof(*summer.met_codes)),
	};

	for (uint32_t group = 0, i = 0; group < keys->groups.count; group++) {
		for (; i < ends[group]; i++)
			add_to_stack(&summer, &event->samples[order[i]]);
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
	return (a.text == b.text ? 0 : strcmp(a.text, b.text)) ?: compare_numbers(a.kind, b.kind);
}

/* Among equal totals callers come before their callees, so that a chain reads downwards. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct histogram_row *a = left, *b = right;
	const struct row_keys *keys = context;
	const struct report_options *options = keys->options;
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

struct histogram *histogram_new(const struct row_keys *keys, const struct profile_event *event)
{
	struct histogram *histogram = xcalloc(1, sizeof(*histogram));

	histogram->weight = report_weight(keys->options, event->reported, event->weight);
	sum_rows(keys, event, histogram);
	if (histogram->rows.size)
		qsort_r(histogram->rows.items, histogram->rows.size, sizeof(struct histogram_row),
			compare_rows, (void *)keys);
	return histogram;
}

void histogram_free(struct histogram *histogram)
{
	if (histogram)
		vector_deinit(&histogram->rows);
	free(histogram);
}
