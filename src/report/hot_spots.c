#include "report/hot_spots.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/labels.h"
#include "report/system_code.h"

#define NO_FUNCTION UINT32_MAX
/* The path ends where its heaviest callee has less than this part of its caller's weight. */
#define LEAST_PART_OF_PATH 5

struct finder {
	const struct profile *profile;
	struct hot_spots *spots;
	struct intern names;
	struct sites sites; /* labelled with indexes in `spots->functions` */
	struct prefix_tree paths;
	VECTOR(uint64_t) totals; /* of `paths` */
};

static uint32_t function_of_site(const struct report_site *site, void *context)
{
	struct finder *finder = context;
	auto_mem char *key = xasprintf("%s\n%s", site->dso, site->symbol);
	uint32_t id = intern_add_string(&finder->names, key);

	if (id == finder->spots->functions.size)
		vector_push(&finder->spots->functions, (struct hot_function){ .site = *site });
	return id;
}

/* Functions, where the profile's tree has instructions. Returns the path of each of its nodes. */
static uint32_t *merge_stacks(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	const struct sites *sites = &finder->sites;
	uint32_t *paths = xcalloc(profile->node_count + 1UL, sizeof(*paths));

	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		paths[i] = node.parent == NO_NODE ? NO_NODE : paths[node.parent];
		for (uint32_t site = sites->starts[node.value];
		     site < sites->starts[node.value + 1]; site++)
			paths[i] = prefix_tree_child(&finder->paths, paths[i],
						     sites->labels.items[site]);
	}
	vector_resize(&finder->totals, finder->paths.nodes.size);
	return paths;
}

/* A recursive function's caller is the one outside it. `totals` still holds self weights. */
static void find_callers(struct finder *finder)
{
	const struct tree_node *nodes = finder->paths.nodes.items;
	struct hot_function *functions = finder->spots->functions.items;
	auto_mem uint32_t *callers = xcalloc(finder->paths.nodes.size + 1, sizeof(*callers));
	auto_intern struct intern calls = INTERN_FIXED(struct tree_node);
	auto_vector VECTOR(uint64_t) weights = { 0 };

	for (uint32_t i = 0; i < finder->paths.nodes.size; i++) {
		struct hot_function *function = &functions[nodes[i].value];
		uint32_t parent = nodes[i].parent;

		callers[i] = parent == NO_NODE			     ? NO_FUNCTION
			     : nodes[parent].value == nodes[i].value ? callers[parent]
								     : nodes[parent].value;
		function->self += finder->totals.items[i];
		if (!finder->totals.items[i] || callers[i] == NO_FUNCTION)
			continue;

		uint32_t call =
			intern_add(&calls, &(struct tree_node){ callers[i], nodes[i].value },
				   sizeof(struct tree_node));

		vector_resize(&weights, calls.count);
		weights.items[call] += finder->totals.items[i];
		if (weights.items[call] > function->under_caller) {
			function->under_caller = weights.items[call];
			function->caller = functions[callers[i]].site.symbol;
		}
	}
}

static void find_path(struct finder *finder)
{
	const struct tree_node *nodes = finder->paths.nodes.items;
	size_t count = finder->paths.nodes.size;
	uint64_t *totals = finder->totals.items;
	/* By node plus one, so that the roots have a parent. */
	auto_mem uint32_t *heaviest = xcalloc(count + 1, sizeof(*heaviest));

	for (uint32_t i = count; i--;) {
		uint32_t *sibling = &heaviest[nodes[i].parent + 1];

		if (nodes[i].parent != NO_NODE)
			totals[nodes[i].parent] += totals[i];
		if (totals[i] && (!*sibling || totals[i] >= totals[*sibling - 1]))
			*sibling = i + 1;
	}
	for (uint32_t next = heaviest[0]; next; next = heaviest[next]) {
		struct tree_node node = nodes[next - 1];
		const struct report_site *site = &finder->spots->functions.items[node.value].site;
		bool is_last = !heaviest[next] ||
			       totals[heaviest[next] - 1] < totals[next - 1] / LEAST_PART_OF_PATH;

		if (is_last || finder->spots->path.size || !is_start_up_code(site->symbol))
			vector_push(&finder->spots->path,
				    (struct path_step){ site->symbol, totals[next - 1] });
		if (is_last)
			break;
	}
}

static void find_commands(struct hot_spots *spots, const struct profile *profile,
			  const uint64_t *weights)
{
	auto_intern struct intern comms = { 0 };
	auto_intern struct intern processes = { 0 };

	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		const char *comm = label_text(profile, set, LABEL_COMM);

		if (!weights[set] || !*comm)
			continue;

		int32_t key[] = { intern_add_string(&comms, comm),
				  label_id(profile, set, LABEL_PID) };
		uint32_t known = processes.count;

		vector_resize(&spots->commands, comms.count);

		struct busy_command *command = &spots->commands.items[key[0]];

		command->comm = comm;
		command->pid = key[1];
		command->weight += weights[set];
		command->processes += intern_add(&processes, key, sizeof(key)) == known;
	}
}

static int busiest_first(const void *left, const void *right)
{
	const struct busy_command *a = left, *b = right;

	return compare_numbers(b->weight, a->weight) ?: strcmp(a->comm, b->comm);
}

static int hottest_first(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;

	return compare_numbers(b->self, a->self) ?: strcmp(a->site.symbol, b->site.symbol);
}

void hot_spots_find(struct hot_spots *spots, const struct profile *profile,
		    const struct profile_event *event, const struct report_options *options)
{
	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_mem uint64_t *by_labels = xcalloc(profile->label_set_count + 1UL, sizeof(*by_labels));
	struct finder finder = { .profile = profile, .spots = spots };

	*spots = (struct hot_spots){ .weight = selection->weight, .whole = selection->whole };
	sites_init(&finder.sites, profile, options, function_of_site, &finder);

	auto_mem uint32_t *paths = merge_stacks(&finder);

	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[i];
		const struct profile_frame *leaf =
			&profile->frames[stack_leaf(profile, sample->stack)];

		finder.totals.items[paths[sample->stack]] += sample->weight;
		by_labels[sample->labels] += sample->weight;
		spots->in_kernel +=
			profile->mappings[leaf->mapping].kind == CODE_KERNEL ? sample->weight : 0;
	}
	find_callers(&finder);
	find_path(&finder);
	find_commands(spots, profile, by_labels);
	vector_sort(&spots->commands, busiest_first);
	vector_sort(&spots->functions, hottest_first);
	while (spots->functions.size && !spots->functions.items[spots->functions.size - 1].self)
		spots->functions.size--;
	intern_deinit(&finder.names);
	sites_deinit(&finder.sites);
	prefix_tree_deinit(&finder.paths);
	vector_deinit(&finder.totals);
}

void hot_spots_deinit(struct hot_spots *spots)
{
	vector_deinit(&spots->commands);
	vector_deinit(&spots->functions);
	vector_deinit(&spots->path);
}
