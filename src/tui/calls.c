#include "tui/calls.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"

#define NO_LABEL UINT32_MAX

struct call_edge {
	uint64_t weight;
	size_t last_walk;
};

struct finder {
	bool by_file;
	struct intern names;
	VECTOR(struct report_site) functions; /* by label, like the edges */
	struct call_edge *from, *to;
};

static uint32_t label_of(const struct report_site *site, void *context)
{
	struct finder *finder = context;
	auto_mem char *name = xasprintf("%d/%s/%s", site->kind == CODE_JIT ? CODE_USER : site->kind,
					finder->by_file ? site->dso : "", site->symbol);
	uint32_t label = intern_add_string(&finder->names, name);

	if (label == finder->functions.size)
		vector_push(&finder->functions, *site);
	return label;
}

static void add_once(struct call_edge *edge, size_t walk, uint64_t weight)
{
	if (edge->last_walk != walk)
		*edge = (struct call_edge){ edge->weight + weight, walk };
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return compare_numbers(b->weight, a->weight) ?: strcmp(a->site.symbol, b->site.symbol);
}

static void collect(const struct finder *finder, const struct call_edge *edges, call_list *list)
{
	for (size_t i = 0; i < finder->functions.size; i++) {
		if (edges[i].weight)
			vector_push(list,
				    (struct call){ finder->functions.items[i], edges[i].weight });
	}
	vector_sort(list, compare_calls);
}

void calls_find(struct calls *calls, const struct profile *profile,
		const struct profile_event *event, const struct report_options *options,
		const struct report_site *function)
{
	struct finder finder = { .by_file = function->dso };
	uint32_t wanted = label_of(function, &finder);
	struct call_edge total = { 0 };
	auto_vector label_list labels = { 0 };
	struct sites sites;

	*calls = (struct calls){ 0 };
	sites_init(&sites, profile, options, label_of, &finder);
	finder.from = xcalloc(finder.functions.size, sizeof(*finder.from));
	finder.to = xcalloc(finder.functions.size, sizeof(*finder.to));
	for (size_t walk = 1; walk <= event->sample_count; walk++) {
		const struct profile_sample *sample = &event->samples[walk - 1];
		uint64_t weight = sample->weight;
		uint32_t caller = NO_LABEL;

		sites_expand(&sites, profile, sample->stack, &labels);
		vector_for_each(callee, &labels) {
			if (*callee == wanted)
				add_once(&total, walk, weight);
			if (*callee == wanted && caller != NO_LABEL)
				add_once(&finder.from[caller], walk, weight);
			if (caller == wanted)
				add_once(&finder.to[*callee], walk, weight);
			caller = *callee;
		}
		calls->self += caller == wanted ? weight : 0;
	}
	calls->total = total.weight;
	collect(&finder, finder.from, &calls->callers);
	collect(&finder, finder.to, &calls->callees);
	sites_deinit(&sites);
	intern_deinit(&finder.names);
	vector_deinit(&finder.functions);
	free(finder.from);
	free(finder.to);
}

void calls_deinit(struct calls *calls)
{
	vector_deinit(&calls->callers);
	vector_deinit(&calls->callees);
}
