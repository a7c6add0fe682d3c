#include "report/flame_tree.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/selection.h"
#include "report/short_name.h"

#define ROOT 0
#define ROOT_NAME "all"

/* A label is twice a name's id, plus one if it is inlined. */
struct flame_edge {
	uint32_t parent, label;
};

/* A tree while it grows. A node is the id of the edge that leads to it. */
struct grower {
	const struct report_options *options;
	struct intern names; /* the name, a NUL, the file, a NUL and the kind */
	struct intern edges;
	VECTOR(struct flame_amount) selves;
	struct flame_amount whole;
	uint32_t *sample_nodes;
};

static uint32_t label_of(struct grower *grower, const char *name, const char *file,
			 enum flame_kind kind)
{
	auto_mem char *shown_name = text_printable(name);
	auto_mem char *shown_file = text_printable(file);
	size_t size = strlen(shown_name) + strlen(shown_file) + 3;
	auto_mem char *key = xmalloc(size);

	stpcpy(stpcpy(key, shown_name) + 1, shown_file)[1] = kind;
	return 2 * intern_add(&grower->names, key, size);
}

static struct flame_function function_of(const struct intern *names, uint32_t id)
{
	size_t size;
	const char *key = intern_key(names, id, &size);

	return (struct flame_function){ key, key + strlen(key) + 1, key[size - 1] };
}

static uint32_t label_of_site(const struct report_site *site, void *context)
{
	struct grower *grower = context;
	bool has_file = report_has_key(grower->options, SORT_DSO) && site->kind != CODE_MARKER &&
			strcmp(site->dso, UNKNOWN_NAME);
	const char *file = has_file ? site->dso : "";
	enum flame_kind kind =
		site->language ? FLAME_OF_LANGUAGE(site->language) : (enum flame_kind)site->kind;

	return label_of(grower, site->symbol, file, kind) + site->inlined;
}

/* NULL if the key is not about labels, or the profile does not know its value. */
static char *task_name(const struct profile *profile, uint32_t set,
		       const struct report_options *options, enum sort_key key)
{
	const struct label_column *column = sort_key_label(key);
	const char *label = sort_key_open_label(options, key);
	char digits[LABEL_DIGITS];

	if (label)
		return xasprintf("%s=%s", label, label_value(profile, set, label, digits));
	if (!column)
		return NULL;
	if (column->is_id) {
		int32_t id = label_id(profile, set, column->label);

		return id == TASK_UNKNOWN ? NULL : xasprintf("%s %d", column->label, id);
	}

	const char *text = label_text(profile, set, column->label);

	if (!*text && column->follows_cgroup)
		return xasprintf("[no %s]", column->label);
	if (!*text && key == SORT_COMM && label_id(profile, set, LABEL_PID) == TASK_UNKNOWN)
		return NULL;
	return xstrdup(name_or_unknown(text));
}

static uint32_t child_of(struct grower *grower, uint32_t parent, uint32_t label)
{
	return intern_add(&grower->edges, &(struct flame_edge){ parent, label },
			  sizeof(struct flame_edge));
}

static uint32_t node_of_task(struct grower *grower, const struct profile *profile, uint32_t set)
{
	uint32_t node = ROOT;

	for (unsigned int i = 0; i < grower->options->key_count; i++) {
		auto_mem char *name =
			task_name(profile, set, grower->options, grower->options->keys[i]);

		if (name)
			node = child_of(grower, node, label_of(grower, name, "", FLAME_TASK));
	}
	return node;
}

enum role {
	ROLE_ALONE,
	ROLE_AFTER,
	ROLE_BEFORE,
};

static void add_as(enum role role, struct flame_amount *sum, uint64_t weight, uint64_t count)
{
	*(role == ROLE_BEFORE ? &sum->second : &sum->weight) += weight;
	if (role == ROLE_ALONE)
		sum->second += count;
}

static void grow(struct grower *grower, const struct flame_side *side, enum role role)
{
	const struct profile *profile = side->profile;
	auto_free(selection) struct selection *selection =
		selection_new(profile, side->event, grower->options);
	auto_mem uint32_t *task_nodes = xcalloc(profile->label_set_count, sizeof(*task_nodes));
	auto_vector label_list labels = { 0 };
	struct sites sites;

	sites_init(&sites, profile, grower->options, label_of_site, grower);
	add_as(role, &grower->whole, selection->whole, selection->count);
	vector_for_each(sample, &selection->samples) {
		if (!sample->weight)
			continue;
		if (!task_nodes[sample->labels])
			task_nodes[sample->labels] = node_of_task(grower, profile, sample->labels);

		uint32_t node = task_nodes[sample->labels];

		sites_expand(&sites, profile, sample->stack, &labels);
		vector_for_each(label, &labels)
			node = child_of(grower, node, *label);
		if (role != ROLE_BEFORE)
			grower->sample_nodes[selection_origin(
				selection, sample - selection->samples.items)] = node;
		vector_resize(&grower->selves, grower->edges.count);
		add_as(role, &grower->selves.items[node], sample->weight, sample->count);
	}
	sites_deinit(&sites);
}

static const struct flame_edge *edge_to(const struct grower *grower, uint32_t node)
{
	return intern_key(&grower->edges, node, NULL);
}

static int compare_names(const void *left, const void *right, void *names)
{
	struct flame_function a = function_of(names, *(const uint32_t *)left);
	struct flame_function b = function_of(names, *(const uint32_t *)right);

	return strcmp(a.name, b.name) ?: strcmp(a.file, b.file) ?: compare_numbers(a.kind, b.kind);
}

/* Lists the names that nodes use. Returns each name's place in that list. */
static uint32_t *list_functions(struct grower *grower, struct flame_tree *tree)
{
	uint32_t *places = xcalloc(grower->names.count, sizeof(*places));
	auto_mem uint32_t *used = xcalloc(grower->names.count, sizeof(*used));

	for (uint32_t node = 0; node < tree->node_count; node++) {
		uint32_t name = edge_to(grower, node)->label / 2;

		if (!places[name]++)
			used[tree->function_count++] = name;
	}
	qsort_r(used, tree->function_count, sizeof(*used), compare_names, &grower->names);
	tree->functions = xcalloc(tree->function_count, sizeof(*tree->functions));
	for (uint32_t i = 0; i < tree->function_count; i++) {
		tree->functions[i] = function_of(&grower->names, used[i]);
		places[used[i]] = i;
	}
	return places;
}

/* The root is nobody's child or sibling, so it stands for "none". */
struct links {
	uint32_t first_child, next;
};

/* Orders all siblings in linear time: nodes are listed by label, then dealt out from the last. */
static struct links *link_siblings(const struct grower *grower, const struct flame_tree *tree,
				   const uint32_t *places)
{
	struct links *links = xcalloc(tree->node_count, sizeof(*links));
	auto_mem uint32_t *lists = xcalloc(2UL * tree->function_count, sizeof(*lists));

	for (uint32_t node = 1; node < tree->node_count; node++) {
		uint32_t label = edge_to(grower, node)->label;
		uint32_t *list = &lists[2 * places[label / 2] + label % 2];

		links[node].next = *list;
		*list = node;
	}
	for (uint32_t i = 2 * tree->function_count; i--;) {
		for (uint32_t node = lists[i], next; node; node = next) {
			struct links *parent = &links[edge_to(grower, node)->parent];

			next = links[node].next;
			links[node].next = parent->first_child;
			parent->first_child = node;
		}
	}
	return links;
}

/* Returns where each node went. */
static uint32_t *list_nodes(const struct grower *grower, struct flame_tree *tree,
			    const uint32_t *places)
{
	uint32_t *positions = xcalloc(tree->node_count, sizeof(*positions));
	auto_mem struct links *links = link_siblings(grower, tree, places);
	uint32_t node = ROOT, depth = 0;

	tree->nodes = xcalloc(tree->node_count, sizeof(*tree->nodes));
	for (uint32_t i = 0; i < tree->node_count; i++) {
		uint32_t label = edge_to(grower, node)->label;

		tree->nodes[i] = (struct flame_node){ .function = places[label / 2],
						      .inlined = label % 2,
						      .depth = depth,
						      .self = grower->selves.items[node] };
		positions[node] = i;
		tree->depth = MAX(tree->depth, depth);
		if (links[node].first_child) {
			node = links[node].first_child;
			depth++;
			continue;
		}
		for (; node != ROOT && !links[node].next; depth--)
			node = edge_to(grower, node)->parent;
		node = links[node].next;
	}
	return positions;
}

static void sum_totals(struct flame_tree *tree)
{
	/* At each depth, the sum of the siblings whose parent is yet to come. */
	auto_mem struct flame_amount *sums = xcalloc(tree->depth + 2UL, sizeof(*sums));

	for (uint32_t i = tree->node_count; i--;) {
		struct flame_node *node = &tree->nodes[i];
		struct flame_amount *siblings = &sums[node->depth], *children = siblings + 1;

		node->total.weight = node->self.weight + children->weight;
		node->total.second = node->self.second + children->second;
		*children = (struct flame_amount){ 0 };
		siblings->weight += node->total.weight;
		siblings->second += node->total.second;
	}
}

struct flame_tree *flame_tree_new(const struct flame_side *shown, const struct flame_side *before,
				  const struct report_options *options)
{
	struct flame_tree *tree = xcalloc(1, sizeof(*tree));
	struct grower grower = { .options = options, .edges = INTERN_FIXED(struct flame_edge) };

	tree->sample_nodes = grower.sample_nodes =
		xcalloc(shown->event->sample_count, sizeof(uint32_t));
	child_of(&grower, ROOT, label_of(&grower, ROOT_NAME, "", FLAME_ROOT));
	vector_resize(&grower.selves, 1);
	grow(&grower, shown, before ? ROLE_AFTER : ROLE_ALONE);
	if (before)
		grow(&grower, before, ROLE_BEFORE);
	tree->node_count = grower.edges.count;
	tree->whole = grower.whole;

	auto_mem uint32_t *places = list_functions(&grower, tree);
	auto_mem uint32_t *positions = list_nodes(&grower, tree, places);

	for (size_t i = 0; i < shown->event->sample_count; i++)
		tree->sample_nodes[i] = positions[tree->sample_nodes[i]];
	sum_totals(tree);
	tree->names = grower.names;
	intern_deinit(&grower.edges);
	vector_deinit(&grower.selves);
	return tree;
}

struct flame_tree *flame_tree_compare(const struct flame_comparison *comparison,
				      const struct report_options *options)
{
	struct flame_tree *tree = flame_tree_new(&comparison->after, &comparison->before, options);

	tree->whole.weight = comparison->old_total ?: tree->whole.weight;
	return tree;
}

char *flame_short_name(const struct flame_function *function)
{
	bool is_native = function->kind < FLAME_TASK && function->kind != FLAME_MARKER;

	return is_native ? short_name(function->name) : xstrdup(function->name);
}

void flame_tree_free(struct flame_tree *tree)
{
	if (!tree)
		return;
	free(tree->nodes);
	free(tree->sample_nodes);
	free(tree->functions);
	intern_deinit(&tree->names);
	free(tree);
}
