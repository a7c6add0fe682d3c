#include "symbolize/assemble.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "event/machine.h"
#include "kernel/entry_code.h"
#include "profile/labels.h"
#include "symbolize/label_names.h"
#include "unwind/copied_stack.h"

#define MAX_SWITCH_FRAMES 16

typedef VECTOR(uint32_t) id_vector;

/* How many of the inner frames the sampled instruction replaces. */
static size_t frames_in_skid(struct frame_names *names, uint32_t sampled, const id_vector *inner)
{
	struct function_place place = frame_names_get(names, sampled).place;
	struct function_place stack[SKID_MAX_CALLS + 1];
	size_t count = 0;

	for (; count < inner->size && count < ARRAY_SIZE(stack); count++) {
		struct named_frame frame = frame_names_get(names, inner->items[count]);

		/* A few instructions of skid do not take an interpreter into other code. */
		if (count && frame.is_interpreted)
			break;
		stack[count] = frame.place;
	}
	return skid_frames_to_drop(&place, stack, count);
}

/* The switch itself, and our program within it, are in every off-CPU stack and tell nothing. */
static size_t frames_in_switch(struct frame_names *names, const id_vector *inner)
{
	size_t count = 0;

	for (size_t i = 0; i < inner->size && i <= MAX_SWITCH_FRAMES; i++) {
		if (frame_names_get(names, inner->items[i]).is_scheduler)
			count = i + 1;
	}
	return count;
}

static bool is_wait(uint64_t word)
{
	return word == FRAME_SLEEPING || word == FRAME_UNINTERRUPTIBLE || word == FRAME_RUNNABLE;
}

/* For a kernel frame that is no return address after all. */
static uint32_t as_interrupted(struct aggregate *aggregate, uint32_t frame)
{
	uint64_t word = aggregate->frames.items[frame];

	if (frame_kind(word) != FRAME_OF_KERNEL)
		return frame;

	struct kernel_frame exact =
		*(const struct kernel_frame *)intern_key(&aggregate->kernel_frames, word, NULL);

	exact.address++;
	return aggregate_frame(aggregate, aggregate_kernel_word(aggregate, exact));
}

/* Lists the frames that may have to change, innermost first, and returns their caller. */
static uint32_t take_inner_frames(struct frame_names *names, const struct sum_key *key,
				  id_vector *inner)
{
	const struct tree_node *nodes = names->segment->aggregate.stacks.nodes.items;
	size_t least = key->sampled == NO_FRAME ? 0 : SKID_MAX_CALLS + 1;
	uint32_t node = key->node;

	for (inner->size = 0;
	     node != NO_NODE &&
	     (inner->size < least || frame_names_get(names, nodes[node].value).is_kernel);
	     node = nodes[node].parent)
		vector_push(inner, nodes[node].value);
	return node;
}

static size_t count_kernel_frames(struct frame_names *names, const id_vector *inner)
{
	size_t count = 0;

	while (count < inner->size && frame_names_get(names, inner->items[count]).is_kernel)
		count++;
	return count;
}

/*
 * Whether an NMI came before the task had saved its user registers, so that the walk began with
 * those of the entry before. Then nothing but entry code lies outside the NMI's own frames.
 */
static bool has_stale_callers(struct frame_names *names, const id_vector *inner,
			      size_t kernel_depth)
{
	for (size_t i = kernel_depth; i--;) {
		unsigned parts = frame_names_get(names, inner->items[i]).entry_code;

		if (parts & ENTRY_OF_NMI)
			return i + 1 < kernel_depth;
		if (!(parts & ENTRY_UNSAVED))
			return false;
	}
	return kernel_depth;
}

/* Returns the root that takes the place of the user frames in and under `inner`. */
static uint32_t drop_user_frames(struct aggregate *aggregate, const struct sum_key *key,
				 uint64_t count)
{
	const struct tree_node *root = &aggregate->stacks.nodes.items[key->node];
	uint32_t marker = aggregate_frame(aggregate, FRAME_TRUNCATED);
	uint64_t *ends = aggregate->walk_ends[key->event];

	while (root->parent != NO_NODE)
		root = &aggregate->stacks.nodes.items[root->parent];
	for (int end = WALK_ROOT; root->value != marker && end < WALK_FIRST_TRUNCATED; end++) {
		uint64_t moved = MIN(count, ends[end]);

		ends[end] -= moved;
		ends[WALK_KERNEL_ENTRY] += moved;
		count -= moved;
	}
	return prefix_tree_child(&aggregate->stacks, NO_NODE, marker);
}

/* Where a stack truly ends is known only once its frames have names. Returns the leaf's node. */
static uint32_t correct_leaf(struct frame_names *names, const struct sum_key *key, uint64_t count,
			     id_vector *inner)
{
	struct aggregate *aggregate = &names->segment->aggregate;
	uint32_t node = take_inner_frames(names, key, inner), callee = key->sampled;
	size_t dropped = 0;
	bool has_changed = key->sampled != NO_FRAME;

	if (has_changed)
		dropped = is_wait(aggregate->frames.items[key->sampled])
				  ? frames_in_switch(names, inner)
				  : frames_in_skid(names, key->sampled, inner);
	for (size_t i = dropped; i < inner->size; i++) {
		if (i && frame_names_get(names, callee).entry_code & ENTRY_STUB) {
			inner->items[i] = as_interrupted(aggregate, inner->items[i]);
			has_changed = true;
		}
		callee = inner->items[i];
	}

	size_t kernel_depth = count_kernel_frames(names, inner);

	if ((node != NO_NODE || kernel_depth < inner->size) &&
	    has_stale_callers(names, inner, kernel_depth)) {
		node = drop_user_frames(aggregate, key, count);
		inner->size = kernel_depth;
		has_changed = true;
	}
	if (!has_changed)
		return key->node;
	for (size_t i = inner->size; i > dropped; i--)
		node = prefix_tree_child(&aggregate->stacks, node, inner->items[i - 1]);
	return key->sampled == NO_FRAME ? node
					: prefix_tree_child(&aggregate->stacks, node, key->sampled);
}

static uint32_t add_labels(struct profile_builder *builder, const struct aggregate *aggregate,
			   uint32_t set)
{
	size_t count;
	const struct raw_label *raw = aggregate_label_set(aggregate, set, &count);
	auto_mem struct profile_label *labels = xcalloc(count, sizeof(*labels));

	for (size_t i = 0; i < count; i++) {
		labels[i].key = intern_string(&aggregate->texts, raw[i].key);
		if (raw[i].unit == RAW_TEXT) {
			labels[i].text = intern_string(&aggregate->texts, raw[i].value);
		} else {
			labels[i].number = raw[i].value;
			labels[i].unit = intern_string(&aggregate->texts, raw[i].unit);
		}
	}
	return profile_builder_labels(builder, labels, count);
}

/*
 * Return 0 where count minus periods is not a loss: a clock with :u or :k counts in both modes, and
 * a tracepoint's counter includes the hits that we filtered out.
 */
static uint64_t unsampled(const struct event *event, uint64_t count, uint64_t period_seen)
{
	if (event->hook != HOOK_OVERFLOW ||
	    (event_is_clock(event) && (event->attr.exclude_user || event->attr.exclude_kernel)))
		return 0;
	return count > period_seen ? count - period_seen : 0;
}

static void add_loss(struct profile_builder *builder, uint32_t event, const char *reason,
		     uint64_t count)
{
	if (count)
		profile_builder_add_loss(builder, event, reason, count);
}

/* The kernel counts samples between its ticks, and an idle CPU has none, so there any clock is
 * stopped. */
static bool may_be_throttled_while_busy(const struct event *event)
{
	return !event_is_clock(event) || 2 * event_expected_rate(event) > machine_max_sample_rate();
}

static void add_event(struct profile_builder *builder, const struct event *event,
		      const struct event_totals *totals, const struct counter_reading *reading,
		      const uint64_t *walk_ends, uint64_t folded)
{
	auto_mem char *attributes = event_attributes(event);
	struct profile_event_info info = {
		.attributes = attributes,
		.throttled = may_be_throttled_while_busy(event) ? reading->throttled : 0,
		.name = event->name,
		.requested = event->requested,
		.replaced = event->replaced,
		.desc = event_describe(event),
		.precise_ip = event->attr.precise_ip,
		.has_stacks = event->call_graph != CALL_GRAPH_NO,
		.taken = totals->taken,
		.folded = folded,
		.count = (event_has_counter(event) ? reading->value : totals->period_seen) +
			 totals->blocked_ns,
		.enabled_ns = reading->enabled_ns,
		.running_ns = reading->running_ns,
		.unsampled = unsampled(event, reading->value, totals->period_seen),
		.idle = totals->idle_period,
		.has_times = totals->first_time_ns,
		.first_time_ns = totals->first_time_ns,
		.last_time_ns = totals->last_time_ns,
	};

	for (int end = WALK_FIRST_TRUNCATED; end < WALK_END_COUNT; end++)
		info.truncated += walk_ends[end];

	uint32_t index = profile_builder_event(builder, &info);

	for (int end = 0; end < WALK_END_COUNT; end++) {
		if (walk_ends[end])
			profile_builder_add_walk_end(builder, index, walk_end_name(end),
						     walk_ends[end]);
	}
	add_loss(builder, index, "buffer-full", totals->lost_to_full_buffer);
	add_loss(builder, index, "new-cpu", totals->drops[DROP_UNKNOWN_CPU]);
	add_loss(builder, index, "nested", totals->drops[DROP_NESTED]);
	add_loss(builder, index, "skid", totals->drops[DROP_SKID]);
	add_loss(builder, index, "flush-failed", totals->drops[DROP_FLUSH_FAILED]);
	add_loss(builder, index, "table-full", totals->drops[DROP_TABLE_FULL]);
	add_loss(builder, index, "no-return", totals->drops[DROP_NO_RETURN]);
}

/* A frame of a closed file is folded wherever in a stack it stands, so this looks at all. */
static void count_folded(const struct aggregate *aggregate, uint64_t *folded)
{
	const struct tree_node *nodes = aggregate->stacks.nodes.items;
	auto_mem bool *has_marker = xcalloc(aggregate->stacks.nodes.size, sizeof(*has_marker));

	for (size_t id = 0; id < aggregate->stacks.nodes.size; id++)
		has_marker[id] = aggregate->frames.items[nodes[id].value] == FRAME_FOLDED ||
				 (nodes[id].parent != NO_NODE && has_marker[nodes[id].parent]);
	for (uint32_t id = 0; id < aggregate->keys.count; id++) {
		const struct sum_key *key = intern_key(&aggregate->keys, id, NULL);

		if (key->is_folded || has_marker[key->node])
			folded[key->event] += aggregate->sums.items[id].count;
	}
}

/* The nodes keep their ids, and only their frames are exchanged for the profile's. */
static void move_stacks(struct frame_names *names)
{
	struct aggregate *aggregate = &names->segment->aggregate;
	auto_vector id_vector inner = { 0 };

	for (uint32_t id = 0; id < aggregate->keys.count; id++) {
		struct sum_key *key = (struct sum_key *)intern_key(&aggregate->keys, id, NULL);

		key->node = correct_leaf(names, key, aggregate->sums.items[id].count, &inner);
	}
	aggregate_close(aggregate);
	vector_for_each(node, &aggregate->stacks.nodes)
		node->value = frame_names_get(names, node->value).frame;
	profile_builder_adopt_stacks(names->builder, &aggregate->stacks);
	vector_deinit(&aggregate->frames);
	vector_deinit(&names->named);
}

static void move_samples(struct profile_builder *builder, struct aggregate *aggregate)
{
	auto_mem uint32_t *labels = xcalloc(aggregate->label_sets.count, sizeof(*labels));

	for (uint32_t set = 0; set < aggregate->label_sets.count; set++)
		labels[set] = add_labels(builder, aggregate, set);
	for (uint32_t id = 0; id < aggregate->keys.count; id++) {
		struct sum_key *key = (struct sum_key *)intern_key(&aggregate->keys, id, NULL);

		/* From here on it says where the sum went. */
		key->node = profile_builder_add_sample(
			builder, key->event,
			&(struct profile_sample){
				.labels = labels[key->labels],
				.stack = key->node,
				.count = aggregate->sums.items[id].count,
				.weight = aggregate->sums.items[id].period,
			});
	}
	profile_builder_set_slicing(builder, aggregate->slicing);
	vector_for_each(slice, &aggregate->slices) {
		const struct sum_key *key = intern_key(&aggregate->keys, slice->sample, NULL);
		slice_list *slices = profile_builder_slices(builder, key->event);

		slice->sample = key->node;
		vector_push(slices, *slice);
	}
}

void assemble_profile(struct frame_names *names, const event_list *events)
{
	struct segment *segment = names->segment;
	struct aggregate *aggregate = &segment->aggregate;
	uint64_t folded[MAX_EVENTS] = { 0 };

	count_folded(aggregate, folded);
	name_labels(names);
	move_stacks(names);
	profile_builder_set_time(names->builder, segment->start_time_ns, segment->duration_ns);
	profile_builder_set_cpu_time(names->builder, segment->cpu_time);
	for (size_t i = 0; i < events->size; i++)
		add_event(names->builder, &events->items[i], &aggregate->events[i],
			  &segment->readings[i], aggregate->walk_ends[i], folded[i]);
	move_samples(names->builder, aggregate);
}
