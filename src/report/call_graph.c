/*
 * A row's graph is grown from its nodes in the call tree, a function at a time, and only along the
 * branches that are shown. As in perf, a sample gives the row that was running its whole stack, and
 * a caller the part from itself on.
 */
#include "report/call_graph.h"

#include <string.h>

#include "base/alloc.h"
#include "base/search.h"
#include "report/call_tree.h"

#define END_OF_STACK UINT32_MAX

/* Samples that have come equally far along their stacks. */
struct graph_position {
	uint32_t function;
	uint32_t at : 31; /* a node, or a place in `own_stacks` */
	uint32_t in_own_stack : 1;
	uint64_t weight;
};

typedef VECTOR(struct graph_position) position_list;

struct pending_branch {
	struct graph_branch branch;
	size_t start;	    /* of its functions in `names` */
	position_list next; /* what leaves it */
};

typedef VECTOR(struct pending_branch) pending_list;

struct call_graphs {
	struct graph_options options;
	bool children;
	uint64_t whole;
	struct call_tree tree;
	uint32_t *places; /* by function, for split(); all 0 between its calls */

	/* Of the latest row. */
	const label_list *nodes;
	label_list running;	      /* those of its nodes in which it was running */
	VECTOR(uint64_t) self_before; /* the self weights of the earlier ones of those */
	label_list own_stacks;	      /* the functions of each where it was running, root first */
	label_list names;	      /* the functions of its branches */
};

static bool is_shown(const struct call_graphs *graphs, uint64_t weight, uint64_t above)
{
	return weight &&
	       percent_of(weight, graphs->options.kind == GRAPH_FRACTAL ? above : graphs->whole) >=
		       graphs->options.min_percent;
}

static bool has_graph(const struct histogram_row *row, const void *graphs)
{
	return is_shown(graphs, row->total, row->total);
}

struct call_graphs *call_graphs_new(const struct row_keys *keys, const struct histogram *histogram)
{
	const struct report_options *options = row_keys_options(keys);
	struct call_graphs *graphs = xcalloc(1, sizeof(*graphs));

	graphs->options = options->graph;
	graphs->children = options->children;
	if (graphs->options.order == GRAPH_ORDER_DEFAULT)
		graphs->options.order = options->children ? GRAPH_ORDER_CALLER : GRAPH_ORDER_CALLEE;
	graphs->whole = histogram->weight;
	call_tree_init(&graphs->tree, keys, histogram, has_graph, graphs);
	graphs->places = xcalloc(graphs->tree.functions.size, sizeof(*graphs->places));
	return graphs;
}

void call_graphs_free(struct call_graphs *graphs)
{
	if (!graphs)
		return;
	call_tree_deinit(&graphs->tree);
	vector_deinit(&graphs->running);
	vector_deinit(&graphs->self_before);
	vector_deinit(&graphs->own_stacks);
	vector_deinit(&graphs->names);
	free(graphs->places);
	free(graphs);
}

const struct graph_function *call_graphs_function(const struct call_graphs *graphs, uint32_t id)
{
	return &graphs->tree.functions.items[id];
}

static void add_node(const struct call_graphs *graphs, uint32_t node, uint64_t weight,
		     position_list *list)
{
	if (weight)
		vector_push(list, (struct graph_position){ graphs->tree.nodes.items[node].function,
							   node, false, weight });
}

static void add_own(const struct call_graphs *graphs, uint32_t at, uint64_t weight,
		    position_list *list)
{
	if (graphs->own_stacks.items[at] != END_OF_STACK)
		vector_push(list, (struct graph_position){ graphs->own_stacks.items[at], at, true,
							   weight });
}

/* The weight of the samples at and under the node, but for those in which the row was running. */
static uint64_t weight_of_others(const struct call_graphs *graphs, uint32_t node)
{
	const label_list *own = &graphs->running;
	uint32_t end = graphs->tree.nodes.items[node].end;
	size_t first = partition_point(i, 0, own->size, own->items[i] < node);
	size_t last = partition_point(i, first, own->size, own->items[i] < end);

	return call_tree_total(&graphs->tree, node) -
	       (graphs->self_before.items[last] - graphs->self_before.items[first]);
}

static void add_own_stack(struct call_graphs *graphs, uint32_t leaf, position_list *starts)
{
	const struct call_node *nodes = graphs->tree.nodes.items;
	label_list *stacks = &graphs->own_stacks;
	size_t start = stacks->size;

	vector_push(stacks, END_OF_STACK);
	for (uint32_t node = leaf; node != NO_NODE; node = nodes[node].parent)
		vector_push(stacks, nodes[node].function);
	labels_reverse(stacks->items + start, stacks->size - start);
	add_own(graphs, start, call_tree_self(&graphs->tree, leaf), starts);
}

/* In a recursion, a sample starts at the row's outermost call. */
static void start_from_callers(struct call_graphs *graphs, position_list *starts)
{
	uint64_t sum = 0;
	uint32_t covered = 0;

	graphs->own_stacks.size = graphs->running.size = graphs->self_before.size = 0;
	vector_push(&graphs->self_before, 0);
	vector_for_each(node, graphs->nodes) {
		uint64_t self = call_tree_self(&graphs->tree, *node);

		if (!self)
			continue;
		sum += self;
		vector_push(&graphs->running, *node);
		vector_push(&graphs->self_before, sum);
		add_own_stack(graphs, *node, starts);
	}
	vector_for_each(node, graphs->nodes) {
		if (!graphs->children || *node < covered)
			continue;
		covered = graphs->tree.nodes.items[*node].end;
		add_node(graphs, *node, weight_of_others(graphs, *node), starts);
	}
}

/* In a recursion, a sample starts at the row's innermost call. */
static void start_from_callees(const struct call_graphs *graphs, position_list *starts)
{
	const struct call_tree *tree = &graphs->tree;
	auto_vector label_list later = { 0 }; /* the outermost of the nodes after this one */

	for (size_t i = graphs->nodes->size; i--;) {
		uint32_t node = graphs->nodes->items[i];
		uint64_t weight = call_tree_total(tree, node);

		while (later.size && later.items[later.size - 1] < tree->nodes.items[node].end)
			weight -= call_tree_total(tree, later.items[--later.size]);
		vector_push(&later, node);
		add_node(graphs, node, graphs->children ? weight : call_tree_self(tree, node),
			 starts);
	}
}

/* Replaces `next` with where the samples are one function further on. */
static void advance(const struct call_graphs *graphs, const position_list *list,
		    position_list *next)
{
	const struct call_node *nodes = graphs->tree.nodes.items;

	next->size = 0;
	vector_for_each(position, list) {
		uint32_t at = position->at;

		if (position->in_own_stack) {
			add_own(graphs, at + 1, position->weight, next);
		} else if (graphs->options.order == GRAPH_ORDER_CALLER) {
			for (uint32_t child = at + 1; child < nodes[at].end;
			     child = nodes[child].end)
				add_node(graphs, child, weight_of_others(graphs, child), next);
		} else if (next->size && next->items[next->size - 1].at == nodes[at].parent) {
			next->items[next->size - 1].weight += position->weight;
		} else if (nodes[at].parent != NO_NODE) {
			add_node(graphs, nodes[at].parent, position->weight, next);
		}
	}
}

static uint64_t weight_of(const position_list *list)
{
	uint64_t weight = 0;

	vector_for_each(position, list)
		weight += position->weight;
	return weight;
}

static bool go_on_together(const position_list *list, uint64_t weight)
{
	vector_for_each(position, list) {
		if (position->function != list->items->function)
			return false;
	}
	return weight_of(list) == weight;
}

/* Takes `next` from the branch's first function to where its samples part. */
static void extend(struct call_graphs *graphs, struct pending_branch *pending)
{
	position_list spare = { 0 };

	pending->start = graphs->names.size;
	do {
		vector_push(&graphs->names, pending->next.items->function);
		advance(graphs, &pending->next, &spare);
		spare = take_leaving(pending->next, spare);
	} while (go_on_together(&pending->next, pending->branch.weight));
	pending->branch.length = graphs->names.size - pending->start;
	vector_deinit(&spare);
}

/* The lightest first, since they are taken from the end; by name, so that ids do not matter. */
static int compare_pending(const void *left, const void *right, void *context)
{
	const struct call_graphs *graphs = context;
	const struct pending_branch *a = left, *b = right;
	int order = compare_numbers(a->branch.weight, b->branch.weight);

	for (uint32_t i = 0; !order && i < a->branch.length && i < b->branch.length; i++) {
		const struct graph_function *x =
			call_graphs_function(graphs, graphs->names.items[a->start + i]);
		const struct graph_function *y =
			call_graphs_function(graphs, graphs->names.items[b->start + i]);

		if (x != y)
			order = strcmp(y->symbol, x->symbol) ?: compare_numbers(y->kind, x->kind) ?: y->inlined - x->inlined;
	}
	return order ?: compare_numbers(b->branch.length, a->branch.length);
}

static void sort_siblings(struct call_graphs *graphs, pending_list *list, size_t first)
{
	if (list->size == first)
		return;
	qsort_r(list->items + first, list->size - first, sizeof(*list->items), compare_pending,
		graphs);
	list->items[first].branch.last = true;
}

/* Pushes a branch for each function in the list that is heavy enough. */
static void split(struct call_graphs *graphs, const position_list *list, uint32_t level,
		  uint64_t above, pending_list *pending)
{
	size_t first = pending->size, kept = first;

	vector_for_each(position, list) {
		uint32_t *place = &graphs->places[position->function];

		if (!*place) {
			vector_push(pending,
				    (struct pending_branch){
					    .branch = { .level = level, .above = above } });
			*place = pending->size;
		}
		pending->items[*place - 1].branch.weight += position->weight;
	}
	vector_for_each(position, list) {
		struct pending_branch *branch =
			&pending->items[graphs->places[position->function] - 1];

		if (is_shown(graphs, branch->branch.weight, above))
			vector_push(&branch->next, *position);
	}
	vector_for_each(position, list)
		graphs->places[position->function] = 0;
	for (size_t i = first; i < pending->size; i++) {
		if (!pending->items[i].next.size)
			continue;
		extend(graphs, &pending->items[i]);
		pending->items[kept++] = pending->items[i];
	}
	pending->size = kept;
	sort_siblings(graphs, pending, first);
}

/* Adds the whole stack that ends with the branch, under those of `callers`, if it is shown. */
static void add_flat(struct call_graphs *graphs, pending_list *callers,
		     const struct pending_branch *last, pending_list *stacks)
{
	struct pending_branch flat = { .branch.weight =
					       last->branch.weight - weight_of(&last->next),
				       .start = graphs->names.size };

	callers->size = last->branch.level;
	vector_push(callers,
		    (struct pending_branch){ .branch = last->branch, .start = last->start });
	flat.branch.above = callers->items->branch.above;
	if (!is_shown(graphs, flat.branch.weight, flat.branch.above))
		return;
	vector_for_each(part, callers) {
		for (uint32_t i = 0; i < part->branch.length; i++)
			vector_push(&graphs->names, graphs->names.items[part->start + i]);
	}
	flat.branch.length = graphs->names.size - flat.start;
	vector_push(stacks, flat);
}

void call_graphs_of_row(struct call_graphs *graphs, const struct histogram_row *row,
			branch_list *branches)
{
	auto_vector pending_list pending = { 0 }, callers = { 0 }, done = { 0 };
	auto_vector position_list starts = { 0 };
	bool is_flat = graphs->options.kind == GRAPH_FLAT;

	branches->size = graphs->names.size = 0;
	graphs->nodes = call_tree_row(&graphs->tree, row);
	if (!graphs->nodes)
		return;
	/* They lie all over the tree, each before its first callee. */
	vector_for_each(node, graphs->nodes) {
		__builtin_prefetch(&graphs->tree.nodes.items[*node]);
		__builtin_prefetch(&graphs->tree.nodes.items[*node] + 2);
	}
	if (graphs->options.order == GRAPH_ORDER_CALLER)
		start_from_callers(graphs, &starts);
	else
		start_from_callees(graphs, &starts);
	split(graphs, &starts, 0, weight_of(&starts), &pending);
	while (pending.size) {
		struct pending_branch next = pending.items[--pending.size];

		if (is_flat)
			add_flat(graphs, &callers, &next, &done);
		else
			vector_push(&done, (struct pending_branch){ .branch = next.branch,
								    .start = next.start });
		split(graphs, &next.next, next.branch.level + 1, next.branch.weight, &pending);
		vector_deinit(&next.next);
	}
	if (is_flat)
		sort_siblings(graphs, &done, 0);
	for (size_t i = 0; i < done.size; i++) {
		struct pending_branch *next = &done.items[is_flat ? done.size - 1 - i : i];

		next->branch.functions = graphs->names.items + next->start;
		vector_push(branches, next->branch);
	}
}
