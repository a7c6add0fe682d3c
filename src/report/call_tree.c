#include "report/call_tree.h"

#include "base/alloc.h"
#include "base/text.h"

struct row_key {
	uint32_t group, code;
};

/* A code's row in the group that last had it. */
struct known_row {
	bool is_wanted; /* in any group */
	bool is_found;
	uint32_t group_plus_one, row;
};

/* What is needed only while the tree grows. */
struct call_tree_walk {
	struct call_tree *tree;
	const struct row_keys *keys;
	struct intern function_ids;
	struct sites sites;	/* labelled with functions */
	struct known_row *rows; /* by code */
	stack_path path;
	label_list innermost; /* for each node of the path, the last that it became */
	uint32_t current;
};

static uint32_t function_of_site(const struct report_site *site, void *context)
{
	struct call_tree_walk *walk = context;
	enum code_kind kind = site->kind == CODE_JIT ? CODE_USER : site->kind;
	auto_mem char *key = xasprintf("%d %d %s", kind, site->inlined, site->symbol);
	uint32_t id = intern_add_string(&walk->function_ids, key);

	if (id == walk->tree->functions.size) {
		auto_mem char *name = text_printable(site->symbol);

		vector_push(&walk->tree->functions,
			    (struct graph_function){
				    site->symbol,
				    xasprintf("%s%s", name, site->inlined ? INLINED_MARK : ""),
				    kind, site->inlined });
	}
	return id;
}

static void enter_frame(struct call_tree_walk *walk, uint32_t frame, uint32_t group)
{
	struct call_tree *tree = walk->tree;
	const uint32_t *codes = row_keys_sites(walk->keys)->labels.items;

	for (uint32_t site = walk->sites.starts[frame]; site < walk->sites.starts[frame + 1];
	     site++) {
		struct row_key key = { group, codes[site] };
		struct known_row *known = &walk->rows[key.code];

		vector_push(&tree->nodes,
			    (struct call_node){ .function = walk->sites.labels.items[site],
						.parent = walk->current });
		walk->current = tree->nodes.size - 1;
		if (known->is_wanted && take_leaving(known->group_plus_one, group + 1) != group + 1)
			known->is_found = intern_find(&tree->rows, &key, sizeof(key), &known->row);
		if (known->is_found)
			vector_push(&tree->row_nodes.items[known->row], walk->current);
	}
	vector_push(&walk->innermost, walk->current);
}

static void move_to(struct call_tree_walk *walk, uint32_t stack, uint32_t group)
{
	const struct profile *profile = row_keys_profile(walk->keys);
	struct call_node *nodes = walk->tree->nodes.items;
	uint32_t kept = stack_path_move(&walk->path, profile, stack);
	uint32_t common = kept ? walk->innermost.items[kept - 1] : NO_NODE;

	while (walk->current != common) {
		struct call_node *left = &nodes[walk->current];

		left->end = walk->tree->nodes.size;
		walk->current = left->parent;
		if (left->parent != NO_NODE)
			nodes[left->parent].total += left->total;
	}
	walk->innermost.size = kept;
	for (size_t i = kept; i < walk->path.size; i++)
		enter_frame(walk, profile->nodes[walk->path.items[i]].value, group);
}

static void add_samples(struct call_tree_walk *walk, const struct selection *selection)
{
	struct call_tree *tree = walk->tree;
	auto_mem uint32_t *order = row_keys_order(walk->keys, selection, true);
	uint32_t group = 0;

	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[order[i]];

		uint32_t previous = take_leaving(group, row_keys_group(walk->keys, sample));

		if (group != previous)
			move_to(walk, NO_NODE, group);
		move_to(walk, sample->stack, group);
		tree->nodes.items[walk->current].total += sample->weight;
		tree->nodes.items[walk->current].has_self = true;
	}
	move_to(walk, NO_NODE, group);
}

void call_tree_init(struct call_tree *tree, const struct row_keys *keys,
		    const struct histogram *histogram,
		    bool (*wants)(const struct histogram_row *row, const void *context),
		    const void *context)
{
	auto_mem struct known_row *rows = xcalloc(row_keys_code_count(keys), sizeof(*rows));
	struct call_tree_walk walk = {
		.tree = tree, .keys = keys, .rows = rows, .current = NO_NODE
	};

	*tree = (struct call_tree){ .rows = INTERN_FIXED(struct row_key) };
	vector_for_each(row, &histogram->rows) {
		if (!wants(row, context))
			continue;
		intern_add(&tree->rows, &(struct row_key){ row->group, row->code },
			   sizeof(struct row_key));
		rows[row->code].is_wanted = true;
	}
	vector_resize(&tree->row_nodes, tree->rows.count);
	sites_init(&walk.sites, row_keys_profile(keys), row_keys_options(keys), function_of_site,
		   &walk);
	add_samples(&walk, histogram->selection);
	intern_deinit(&walk.function_ids);
	sites_deinit(&walk.sites);
	vector_deinit(&walk.path);
	vector_deinit(&walk.innermost);
}

void call_tree_deinit(struct call_tree *tree)
{
	vector_for_each(function, &tree->functions)
		free((char *)function->shown);
	vector_for_each(nodes, &tree->row_nodes)
		vector_deinit(nodes);
	vector_deinit(&tree->functions);
	vector_deinit(&tree->nodes);
	vector_deinit(&tree->row_nodes);
	intern_deinit(&tree->rows);
}

const label_list *call_tree_row(const struct call_tree *tree, const struct histogram_row *row)
{
	struct row_key key = { row->group, row->code };
	uint32_t id;

	return intern_find(&tree->rows, &key, sizeof(key), &id) ? &tree->row_nodes.items[id] : NULL;
}
