#include "collect/fold.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "profile/fold.h"
#include "profile/labels.h"

/* The order in which rare sums lose their labels. After these, all go. */
static const char *const expendable_keys[] = { LABEL_CPU, LABEL_TID, LABEL_PID };

#define ALL_LABELS (ARRAY_SIZE(expendable_keys) + 1)
/* Sums that are not rare take no more than a quarter of the limit, at about this much each. */
#define BYTES_PER_SUM 256
#define MOST_PASSES 64

/* Positive floats sort as their bits do, and the top ones tell shares apart to within 3%. */
#define RANK_SHIFT 18
#define RANKS (1 << (32 - RANK_SHIFT))

/* One array serves for both, since memory is short when this runs. */
union node_fate {
	float share;
	uint32_t bits;
	uint32_t kept_as; /* the node's new id, or that of its nearest kept caller */
};

/* The values of the labels that are no task's. */
struct open_values {
	struct intern ids; /* of raw labels */
	bool *is_rare;
	size_t most_of_a_key;
};

struct fold {
	struct aggregate *from, to;
	double periods[MAX_EVENTS];
	union node_fate *fates;
	bool *is_kept;
	const struct open_values *values;
	size_t dropped_labels;
	float least_share_with_labels;
};

/* Of its own event, so that events with small periods are not folded for the sake of others. */
static float share_of(const struct fold *fold, uint32_t id)
{
	const struct sum_key *key = intern_key(&fold->from->keys, id, NULL);

	return (double)fold->from->sums.items[id].period / (fold->periods[key->event] + 1);
}

static void add_up_shares(struct fold *fold)
{
	const struct aggregate *from = fold->from;
	const struct sum_key *keys = intern_key(&from->keys, 0, NULL);

	for (uint32_t id = 0; id < from->keys.count; id++)
		fold->periods[keys[id].event] += from->sums.items[id].period;
	for (uint32_t id = 0; id < from->keys.count; id++)
		fold->fates[keys[id].node].share += share_of(fold, id);
	for (uint32_t id = from->stacks.nodes.size; id--;) {
		uint32_t parent = from->stacks.nodes.items[id].parent;

		if (parent != NO_NODE)
			fold->fates[parent].share += fold->fates[id].share;
	}
}

static bool is_open_value(const struct aggregate *aggregate, const struct raw_label *label)
{
	return !is_task_label(intern_string(&aggregate->texts, label->key)) &&
	       (label->unit != RAW_TEXT ||
		strcmp(intern_string(&aggregate->texts, label->value), OTHER_VALUE_NAME));
}

/* Values rank by their samples, since the periods of two events cannot be compared. */
static void find_open_values(const struct aggregate *aggregate, size_t most,
			     struct open_values *values)
{
	const struct sum_key *keys = intern_key(&aggregate->keys, 0, NULL);
	auto_mem float *set_shares = xcalloc(aggregate->label_sets.count, sizeof(*set_shares));
	auto_vector VECTOR(struct value_share) shares = { 0 };

	values->ids = INTERN_FIXED(struct raw_label);
	for (uint32_t id = 0; id < aggregate->keys.count; id++)
		set_shares[keys[id].labels] += aggregate->sums.items[id].count;
	for (uint32_t set = 0; set < aggregate->label_sets.count; set++) {
		size_t count;
		const struct raw_label *label = aggregate_label_set(aggregate, set, &count);

		for (; count--; label++) {
			if (!is_open_value(aggregate, label))
				continue;

			uint32_t id = intern_add(&values->ids, label, sizeof(*label));

			vector_resize(&shares, values->ids.count);
			shares.items[id] =
				(struct value_share){ label->key, id,
						      shares.items[id].share + set_shares[set] };
		}
	}
	values->is_rare = xcalloc(shares.size, sizeof(*values->is_rare));
	values->most_of_a_key = find_rare_values(shares.items, shares.size, most, values->is_rare);
}

static void open_values_deinit(struct open_values *values)
{
	intern_deinit(&values->ids);
	free(values->is_rare);
}

static uint32_t least_kept_rank(const struct fold *fold, size_t most_nodes)
{
	auto_mem uint32_t *counts = xcalloc(RANKS, sizeof(*counts));
	uint32_t rank = RANKS;

	for (size_t id = 0; id < fold->from->stacks.nodes.size; id++)
		counts[fold->fates[id].bits >> RANK_SHIFT]++;
	for (size_t kept = 0; rank && kept + counts[rank - 1] <= most_nodes; rank--)
		kept += counts[rank - 1];
	return rank;
}

static uint32_t copy_frame(struct fold *fold, uint32_t frame)
{
	return aggregate_frame(&fold->to, fold->from->frames.items[frame]);
}

/* A caller's share is at least its callee's, so the kept nodes make a tree. */
static void copy_nodes(struct fold *fold, uint32_t least_rank)
{
	for (uint32_t id = 0; id < fold->from->stacks.nodes.size; id++) {
		struct tree_node node = fold->from->stacks.nodes.items[id];
		uint32_t parent =
			node.parent == NO_NODE ? NO_NODE : fold->fates[node.parent].kept_as;

		fold->is_kept[id] = fold->fates[id].bits >> RANK_SHIFT >= least_rank;
		fold->fates[id].kept_as = fold->is_kept[id]
						  ? prefix_tree_child(&fold->to.stacks, parent,
								      copy_frame(fold, node.value))
						  : parent;
	}
}

static bool is_dropped(const char *key, size_t dropped)
{
	for (size_t i = 0; i < dropped; i++) {
		if (i == ARRAY_SIZE(expendable_keys) || !strcmp(key, expendable_keys[i]))
			return true;
	}
	return false;
}

static uint32_t copy_text(struct fold *fold, uint32_t text)
{
	return intern_add_string(&fold->to.texts, intern_string(&fold->from->texts, text));
}

static uint32_t copy_labels(struct fold *fold, uint32_t set, size_t dropped)
{
	auto_vector VECTOR(struct raw_label) copies = { 0 };
	size_t count;
	const struct raw_label *labels = aggregate_label_set(fold->from, set, &count);

	for (size_t i = 0; i < count; i++) {
		struct raw_label label = labels[i];
		uint32_t id;

		if (is_dropped(intern_string(&fold->from->texts, label.key), dropped))
			continue;
		label.key = copy_text(fold, label.key);
		if (intern_find(&fold->values->ids, &labels[i], sizeof(label), &id) &&
		    fold->values->is_rare[id]) {
			label.unit = RAW_TEXT;
			label.value = intern_add_string(&fold->to.texts, OTHER_VALUE_NAME);
		} else if (label.unit == RAW_TEXT) {
			label.value = copy_text(fold, label.value);
		} else {
			label.unit = copy_text(fold, label.unit);
		}
		vector_push(&copies, label);
	}
	return aggregate_labels(&fold->to, copies.items, copies.size);
}

/* How a thread waited is worth keeping, whatever becomes of its stack. */
static bool is_marker(const struct fold *fold, uint32_t frame)
{
	return fold->from->frames.items[frame] < FRAME_OFFSET_LIMIT;
}

static void copy_sums(struct fold *fold)
{
	const struct aggregate *from = fold->from;
	/* The ids plus one of each set's copies: whole, and for rare sums. */
	auto_mem uint32_t(*sets)[2] = xcalloc(from->label_sets.count, sizeof(*sets));
	auto_mem uint32_t *new_ids = xcalloc(from->keys.count, sizeof(*new_ids));

	for (uint32_t id = 0; id < from->keys.count; id++) {
		struct sum_key key = *(const struct sum_key *)intern_key(&from->keys, id, NULL);
		bool is_kept = fold->is_kept[key.node];
		bool is_rare =
			fold->dropped_labels && share_of(fold, id) < fold->least_share_with_labels;
		uint32_t *set = &sets[key.labels][is_rare];

		if (!*set)
			*set = 1 +
			       copy_labels(fold, key.labels, is_rare ? fold->dropped_labels : 0);
		key.labels = *set - 1;
		key.is_folded |= is_rare || !is_kept;
		key.node = fold->fates[key.node].kept_as;
		if (!is_kept)
			key.node = prefix_tree_child(&fold->to.stacks, key.node,
						     aggregate_frame(&fold->to, FRAME_FOLDED));
		if (key.sampled != NO_FRAME)
			key.sampled = is_kept || is_marker(fold, key.sampled)
					      ? copy_frame(fold, key.sampled)
					      : NO_FRAME;
		new_ids[id] = aggregate_add(&fold->to, &key, from->sums.items[id]);
	}
	fold->to.slicing = from->slicing;
	fold->to.slices = take_leaving(fold->from->slices, (slice_list){ 0 });
	vector_for_each(slice, &fold->to.slices)
		slice->sample = new_ids[slice->sample];
}

static void fold_once(struct aggregate *aggregate, size_t limit, size_t most_nodes,
		      size_t dropped_labels, const struct open_values *values)
{
	aggregate_close(aggregate);

	auto_mem union node_fate *fates = xcalloc(aggregate->stacks.nodes.size, sizeof(*fates));
	auto_mem bool *is_kept = xcalloc(aggregate->stacks.nodes.size, sizeof(*is_kept));
	struct fold fold = { .from = aggregate,
			     .fates = fates,
			     .is_kept = is_kept,
			     .values = values,
			     .dropped_labels = dropped_labels,
			     .least_share_with_labels = 4.0 * BYTES_PER_SUM / limit };

	aggregate_init(&fold.to);
	add_up_shares(&fold);
	copy_nodes(&fold, least_kept_rank(&fold, most_nodes));
	copy_sums(&fold);

	fold.to.kernel_frames = take_leaving(aggregate->kernel_frames, (struct intern){ 0 });
	fold.to.closed_frames = aggregate->closed_frames;
	memcpy(fold.to.events, aggregate->events, sizeof(fold.to.events));
	memcpy(fold.to.walk_ends, aggregate->walk_ends, sizeof(fold.to.walk_ends));
	aggregate_deinit(aggregate);
	*aggregate = fold.to;
	slices_compact(&aggregate->slices);
}

void aggregate_fold(struct aggregate *aggregate, size_t limit)
{
	size_t dropped_labels = 0, most_values = MAX(limit / BYTES_PER_VALUE, LEAST_VALUES);

	for (int pass = 0;
	     pass < MOST_PASSES && aggregate->keys.count && aggregate_bytes(aggregate) > limit;
	     pass++) {
		size_t sums = aggregate->keys.count, nodes = aggregate->stacks.nodes.size;

		slices_coarsen(&aggregate->slices, &aggregate->slicing,
			       MAX(limit / 2 / BYTES_PER_SLICE, LEAST_SLICES_PER_SUM * sums));

		size_t bytes = aggregate_bytes(aggregate);
		struct open_values values;

		if (bytes <= limit)
			return;
		find_open_values(aggregate, most_values, &values);
		if (values.most_of_a_key > most_values)
			fold_once(aggregate, limit, nodes, dropped_labels, &values);
		/* With fewer nodes than sums, each stack is there for several tasks or values. */
		else if (sums <= 2 * nodes || dropped_labels == ALL_LABELS)
			fold_once(aggregate, limit, 0.5 * nodes * limit / bytes, dropped_labels,
				  &values);
		else if (values.most_of_a_key > LEAST_VALUES)
			most_values = MAX(values.most_of_a_key / 4, LEAST_VALUES);
		else
			fold_once(aggregate, limit, nodes, ++dropped_labels, &values);
		open_values_deinit(&values);
	}
}
