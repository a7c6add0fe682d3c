/*
 * Each sample gives each row on its stack one chain. With a row's chains in dictionary order a
 * branch is a range of them, found by bisection and weighed by a running sum. So no tree is built,
 * and the time is that of the stacks plus what is shown, never the square of their depth.
 */
#include "report/call_graph.h"

#include <string.h>

#include "base/search.h"
#include "base/text.h"
#include "report/chains.h"
#include "report/counting_sort.h"

struct row_key {
	uint32_t group, code;
};

struct call_graphs {
	struct graph_options options;
	uint64_t whole;
	VECTOR(struct graph_function) functions;
	struct chains chains;
	struct intern rows;   /* those that can have a graph */
	uint32_t *row_starts; /* where a row's entries start; one more than the rows */
	uint32_t *entry_chains;
	uint64_t *weight_before; /* the sum of all earlier entries; one more than the entries */
};

/* What is needed only while the chains are gathered. An entry is a row, a chain and a weight. */
struct gatherer {
	struct call_graphs *graphs;
	const struct row_keys *keys;
	struct intern function_ids;
	struct sites sites;		     /* labelled with functions */
	label_list codes, functions, chains; /* of the current stack, in the graph's order */
	bool *code_has_graph;
	uint32_t *code_visits, visit;
	label_list entry_rows, entry_chains;
	VECTOR(uint64_t) entry_weights;
	label_list latest_entries; /* 1 + index, by chain */
};

static uint32_t function_of_site(const struct site *site, void *context)
{
	struct gatherer *gatherer = context;
	enum code_kind kind = site->kind == CODE_JIT ? CODE_USER : site->kind;
	auto_mem char *key = xasprintf("%d %d %s", kind, site->inlined, site->symbol);
	uint32_t id = intern_add_string(&gatherer->function_ids, key);

	if (id == gatherer->graphs->functions.size) {
		auto_mem char *name = text_printable(site->symbol);

		vector_push(&gatherer->graphs->functions,
			    (struct graph_function){
				    site->symbol,
				    xasprintf("%s%s", name, site->inlined ? INLINED_MARK : ""),
				    kind, site->inlined });
	}
	return id;
}

static void reverse(label_list *list)
{
	for (size_t i = 0; i < list->size / 2; i++)
		list->items[i] = take_leaving(list->items[list->size - 1 - i], list->items[i]);
}

static void add_entry(struct gatherer *gatherer, struct row_key key, uint32_t chain,
		      uint64_t weight)
{
	uint32_t *latest = &gatherer->latest_entries.items[chain], row;

	if (take_leaving(gatherer->code_visits[key.code], gatherer->visit) == gatherer->visit ||
	    !gatherer->code_has_graph[key.code] ||
	    !intern_find(&gatherer->graphs->rows, &key, sizeof(key), &row))
		return;
	if (!*latest || gatherer->entry_rows.items[*latest - 1] != row) {
		vector_push(&gatherer->entry_rows, row);
		vector_push(&gatherer->entry_chains, chain);
		vector_push(&gatherer->entry_weights, 0);
		*latest = gatherer->entry_rows.size;
	}
	gatherer->entry_weights.items[*latest - 1] += weight;
}

/* As in perf: the row that was running gets the whole stack, and a caller the part from itself on.
 */
static void add_sample(struct gatherer *gatherer, const struct profile_sample *sample)
{
	const struct profile *profile = row_keys_profile(gatherer->keys);
	const struct sites *coded = row_keys_sites(gatherer->keys);
	uint32_t group = row_keys_group(gatherer->keys, sample);
	struct call_graphs *graphs = gatherer->graphs;

	sites_expand(coded, profile, sample->stack, &gatherer->codes);
	sites_expand(&gatherer->sites, profile, sample->stack, &gatherer->functions);
	if (graphs->options.order == GRAPH_ORDER_CALLEE) {
		reverse(&gatherer->codes);
		reverse(&gatherer->functions);
	}
	vector_resize(&gatherer->chains, gatherer->codes.size);
	chains_add(&graphs->chains, gatherer->functions.items, gatherer->functions.size,
		   gatherer->chains.items);
	vector_resize(&gatherer->latest_entries, graphs->chains.chains.size);
	gatherer->visit++;
	add_entry(gatherer, (struct row_key){ group, sites_leaf(coded, profile, sample->stack) },
		  gatherer->chains.items[0], sample->weight);
	if (!row_keys_options(gatherer->keys)->children)
		return;
	for (size_t i = 0; i < gatherer->codes.size; i++)
		add_entry(gatherer, (struct row_key){ group, gatherer->codes.items[i] },
			  gatherer->chains.items[i], sample->weight);
}

static void sort_entries(struct call_graphs *graphs, const struct gatherer *gatherer)
{
	uint32_t count = gatherer->entry_rows.size;
	auto_mem uint32_t *ranks = chains_rank(&graphs->chains);
	auto_mem uint32_t *entry_ranks = xcalloc(count, sizeof(*entry_ranks));

	for (uint32_t i = 0; i < count; i++)
		entry_ranks[i] = ranks[gatherer->entry_chains.items[i]];

	auto_mem uint32_t *by_rank =
		counting_sort(NULL, count, entry_ranks, graphs->chains.chains.size);
	auto_mem uint32_t *order =
		counting_sort(by_rank, count, gatherer->entry_rows.items, graphs->rows.count);

	graphs->row_starts = xcalloc(graphs->rows.count + 1UL, sizeof(*graphs->row_starts));
	graphs->entry_chains = xcalloc(count, sizeof(*graphs->entry_chains));
	graphs->weight_before = xcalloc(count + 1UL, sizeof(*graphs->weight_before));
	for (uint32_t i = 0; i < count; i++) {
		graphs->row_starts[gatherer->entry_rows.items[i] + 1]++;
		graphs->entry_chains[i] = gatherer->entry_chains.items[order[i]];
		graphs->weight_before[i + 1] =
			graphs->weight_before[i] + gatherer->entry_weights.items[order[i]];
	}
	for (uint32_t row = 0; row < graphs->rows.count; row++)
		graphs->row_starts[row + 1] += graphs->row_starts[row];
}

static void gatherer_deinit(struct gatherer *gatherer)
{
	intern_deinit(&gatherer->function_ids);
	sites_deinit(&gatherer->sites);
	vector_deinit(&gatherer->codes);
	vector_deinit(&gatherer->functions);
	vector_deinit(&gatherer->chains);
	vector_deinit(&gatherer->entry_rows);
	vector_deinit(&gatherer->entry_chains);
	vector_deinit(&gatherer->entry_weights);
	vector_deinit(&gatherer->latest_entries);
	free(gatherer->code_has_graph);
	free(gatherer->code_visits);
}

static bool is_shown(const struct call_graphs *graphs, uint64_t weight, uint64_t above)
{
	return weight &&
	       percent_of(weight, graphs->options.kind == GRAPH_FRACTAL ? above : graphs->whole) >=
		       graphs->options.min_percent;
}

struct call_graphs *call_graphs_new(const struct row_keys *keys, const struct histogram *histogram)
{
	const struct report_options *options = row_keys_options(keys);
	struct call_graphs *graphs = xcalloc(1, sizeof(*graphs));
	struct gatherer gatherer = {
		.graphs = graphs,
		.keys = keys,
		.code_has_graph = xcalloc(row_keys_code_count(keys), sizeof(bool)),
		.code_visits = xcalloc(row_keys_code_count(keys), sizeof(uint32_t)),
	};

	graphs->options = options->graph;
	if (graphs->options.order == GRAPH_ORDER_DEFAULT)
		graphs->options.order = options->children ? GRAPH_ORDER_CALLER : GRAPH_ORDER_CALLEE;
	graphs->whole = histogram->weight;
	graphs->rows = INTERN_FIXED(struct row_key);
	chains_init(&graphs->chains);
	vector_for_each(row, &histogram->rows) {
		if (!is_shown(graphs, row->total, row->total))
			continue;
		intern_add(&graphs->rows, &(struct row_key){ row->group, row->code },
			   sizeof(struct row_key));
		gatherer.code_has_graph[row->code] = true;
	}
	sites_init(&gatherer.sites, row_keys_profile(keys), options, function_of_site, &gatherer);
	vector_for_each(sample, &histogram->selection->samples)
		add_sample(&gatherer, sample);
	sort_entries(graphs, &gatherer);
	gatherer_deinit(&gatherer);
	return graphs;
}

void call_graphs_free(struct call_graphs *graphs)
{
	if (!graphs)
		return;
	vector_for_each(function, &graphs->functions)
		free((char *)function->shown);
	vector_deinit(&graphs->functions);
	chains_deinit(&graphs->chains);
	intern_deinit(&graphs->rows);
	free(graphs->row_starts);
	free(graphs->entry_chains);
	free(graphs->weight_before);
	free(graphs);
}

const struct graph_function *call_graphs_function(const struct call_graphs *graphs, uint32_t id)
{
	return &graphs->functions.items[id];
}

/* Entries whose chains agree in their first `depth` functions. */
struct range {
	uint32_t start, end, depth;
};

struct pending_branch {
	struct graph_branch branch;
	struct range range; /* what leaves it */
};

typedef VECTOR(struct pending_branch) pending_list;

static uint64_t weight_of(const struct call_graphs *graphs, uint32_t start, uint32_t end)
{
	return graphs->weight_before[end] - graphs->weight_before[start];
}

/* UINT32_MAX past the chain's end. */
static uint32_t function_at(const struct call_graphs *graphs, uint32_t entry, uint32_t depth)
{
	uint32_t chain = graphs->entry_chains[entry];

	return depth < chain_length(&graphs->chains, chain)
		       ? chain_labels(&graphs->chains, chain)[depth]
		       : UINT32_MAX;
}

/* Where the entries end that go on as the first does. */
static uint32_t end_of_branch(const struct call_graphs *graphs, struct range range)
{
	uint32_t function = function_at(graphs, range.start, range.depth);

	return partition_point(i, range.start + 1, range.end,
			       function_at(graphs, i, range.depth) == function);
}

/* Where the entries end that have the first one's very chain. */
static uint32_t end_of_chain(const struct call_graphs *graphs, struct range range)
{
	uint32_t end = range.start + 1;

	while (end < range.end && graphs->entry_chains[end] == graphs->entry_chains[range.start])
		end++;
	return end;
}

/* The lightest first, since they are taken from the end; by name, so that ids do not matter. */
static int compare_pending(const void *left, const void *right, void *graphs)
{
	const struct graph_branch *a = &((const struct pending_branch *)left)->branch;
	const struct graph_branch *b = &((const struct pending_branch *)right)->branch;
	int order = compare_numbers(a->weight, b->weight);

	for (uint32_t i = 0; !order && i < a->length && i < b->length; i++) {
		const struct graph_function *x = call_graphs_function(graphs, a->functions[i]);
		const struct graph_function *y = call_graphs_function(graphs, b->functions[i]);

		if (x != y)
			order = strcmp(y->symbol, x->symbol) ?: compare_numbers(y->kind, x->kind) ?: y->inlined - x->inlined;
	}
	return order ?: compare_numbers(b->length, a->length);
}

static void push_branches(const struct call_graphs *graphs, struct range range, uint32_t level,
			  pending_list *pending)
{
	uint64_t above = weight_of(graphs, range.start, range.end);
	size_t first = pending->size;

	for (uint32_t end; range.start < range.end; range.start = end) {
		uint32_t chain = graphs->entry_chains[range.start], depth = range.depth;

		end = graphs->options.kind == GRAPH_FLAT ? end_of_chain(graphs, range)
							 : end_of_branch(graphs, range);
		if (!is_shown(graphs, weight_of(graphs, range.start, end), above))
			continue;
		/* What the first and the last share, all between them share. */
		while (depth < chain_length(&graphs->chains, chain) &&
		       function_at(graphs, range.start, depth) ==
			       function_at(graphs, end - 1, depth))
			depth++;
		if (depth == range.depth)
			continue;
		vector_push(pending,
			    (struct pending_branch){
				    .branch = { .functions = chain_labels(&graphs->chains, chain) +
							     range.depth,
						.length = depth - range.depth,
						.level = level,
						.weight = weight_of(graphs, range.start, end),
						.above = above },
				    .range = { range.start, end, depth } });
	}
	if (pending->size == first)
		return;
	qsort_r(pending->items + first, pending->size - first, sizeof(*pending->items),
		compare_pending, (void *)graphs);
	pending->items[first].branch.last = true;
}

void call_graphs_of_row(const struct call_graphs *graphs, const struct histogram_row *row,
			branch_list *branches)
{
	auto_vector pending_list pending = { 0 };
	struct row_key key = { row->group, row->code };
	uint32_t id;

	branches->size = 0;
	if (!intern_find(&graphs->rows, &key, sizeof(key), &id))
		return;
	push_branches(graphs,
		      (struct range){ graphs->row_starts[id], graphs->row_starts[id + 1], 0 }, 0,
		      &pending);
	while (pending.size) {
		struct pending_branch next = pending.items[--pending.size];

		vector_push(branches, next.branch);
		push_branches(graphs, next.range, next.branch.level + 1, &pending);
	}
}
