/* Folding an aggregate to fit a limit. */
#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "collect/aggregate.h"
#include "collect/fold.h"
#include "profile/labels.h"

#define LIMIT (256 << 10)
#define MAIN file_frame(2, 1)
#define HOT file_frame(2, 2)
#define COLD file_frame(2, 3)

static uint32_t call(struct aggregate *aggregate, uint32_t caller, uint64_t word)
{
	return prefix_tree_child(&aggregate->stacks, caller, aggregate_frame(aggregate, word));
}

static uint32_t thread(struct aggregate *aggregate, int tid)
{
	const struct raw_label labels[] = {
		{ .key = intern_add_string(&aggregate->texts, LABEL_TID),
		  .unit = intern_add_string(&aggregate->texts, LABEL_ID_UNIT),
		  .value = tid },
		{ .key = intern_add_string(&aggregate->texts, LABEL_COMM),
		  .unit = RAW_TEXT,
		  .value = intern_add_string(&aggregate->texts, "server") },
	};

	return aggregate_labels(aggregate, labels, ARRAY_SIZE(labels));
}

static void add(struct aggregate *aggregate, struct sum_key key, uint64_t count, uint64_t period)
{
	key.sampled = key.sampled ?: NO_FRAME;
	aggregate_add(aggregate, &key, (struct sum){ count, count * period });
}

/* So many stacks under COLD, of one sample each. */
static void add_rare_stacks(struct aggregate *aggregate, struct sum_key key, int count)
{
	uint32_t cold = call(aggregate, call(aggregate, NO_NODE, MAIN), COLD);
	unsigned seed = 1;

	while (count--) {
		key.node = cold;
		for (int depth = 0; depth < 12; depth++)
			key.node = call(aggregate, key.node, file_frame(3, rand_r(&seed) % 8));
		add(aggregate, key, 1, 1000000);
	}
}

struct query {
	uint16_t event;
	uint64_t through, leaf, sampled;
	const char *key;
	bool whole;
};

static bool has_key(const struct aggregate *aggregate, uint32_t set, const char *key)
{
	size_t count;
	const struct raw_label *labels = aggregate_label_set(aggregate, set, &count);

	while (count--) {
		if (!strcmp(intern_string(&aggregate->texts, labels[count].key), key))
			return true;
	}
	return false;
}

static uint64_t samples(const struct aggregate *aggregate, struct query query)
{
	const struct tree_node *nodes = aggregate->stacks.nodes.items;
	const uint64_t *words = aggregate->frames.items;
	uint64_t count = 0;

	for (uint32_t id = 0; id < aggregate->keys.count; id++) {
		const struct sum_key *key = intern_key(&aggregate->keys, id, NULL);
		bool passes = !query.through;

		for (uint32_t node = key->node; node != NO_NODE; node = nodes[node].parent)
			passes |= words[nodes[node].value] == query.through;
		if (passes && key->event == query.event && !(query.whole && key->is_folded) &&
		    (!query.leaf || words[nodes[key->node].value] == query.leaf) &&
		    (!query.sampled ||
		     (key->sampled != NO_FRAME && words[key->sampled] == query.sampled)) &&
		    (!query.key || has_key(aggregate, key->labels, query.key)))
			count += aggregate->sums.items[id].count;
	}
	return count;
}

#define SAMPLES(...) samples(&subject, (struct query){ __VA_ARGS__ })

static struct aggregate subject;

static int start(void **state __attribute__((unused)))
{
	aggregate_init(&subject);
	return 0;
}

static int end(void **state __attribute__((unused)))
{
	aggregate_deinit(&subject);
	return 0;
}

static void fold(void)
{
	assert_true(aggregate_bytes(&subject) > 2 * LIMIT);
	aggregate_fold(&subject, LIMIT);
	assert_in_range(aggregate_bytes(&subject), 1, LIMIT);
}

static struct sum_key hot_key(int tid, uint16_t event)
{
	return (struct sum_key){ .labels = thread(&subject, tid),
				 .node = call(&subject, call(&subject, NO_NODE, MAIN), HOT),
				 .event = event };
}

TEST(nothing_is_folded_within_the_limit)
{
	add_rare_stacks(&subject, hot_key(1, 0), 100);
	aggregate_fold(&subject, LIMIT);
	assert_int_equal(SAMPLES(.whole = true), 100);
}

TEST(rare_stacks_go_to_their_callers_and_hot_ones_stay)
{
	add(&subject, hot_key(1, 0), 5000, 1000000);
	add_rare_stacks(&subject, hot_key(1, 0), 20000);
	subject.events[0].taken = subject.walk_ends[0][WALK_ROOT] = 25000;
	fold();
	assert_int_equal(SAMPLES(.through = MAIN), 25000);
	assert_int_equal(SAMPLES(.through = COLD, .leaf = FRAME_FOLDED), 20000);
	assert_int_equal(SAMPLES(.leaf = HOT, .key = LABEL_TID, .whole = true), 5000);
	assert_int_equal(SAMPLES(.whole = true), 5000);
	assert_int_equal(subject.events[0].taken, 25000);
	assert_int_equal(subject.walk_ends[0][WALK_ROOT], 25000);
}

TEST(an_event_with_small_periods_is_not_folded_for_another)
{
	add(&subject, hot_key(1, 1), 3, 1);
	add_rare_stacks(&subject, hot_key(1, 0), 20000);
	fold();
	assert_int_equal(SAMPLES(.event = 1, .leaf = HOT, .whole = true), 3);
}

TEST(a_folded_wait_keeps_its_state)
{
	struct sum_key key = hot_key(1, 0);

	key.sampled = aggregate_frame(&subject, FRAME_SLEEPING);
	add_rare_stacks(&subject, key, 20000);
	fold();
	assert_int_equal(SAMPLES(.leaf = FRAME_FOLDED, .sampled = FRAME_SLEEPING), 20000);
}

TEST(endless_threads_lose_their_ids_and_keep_name_and_stack)
{
	add(&subject, hot_key(1, 0), 5000, 1000);
	for (int tid = 2; tid < 20002; tid++)
		add(&subject, hot_key(tid, 0), 1, 1000);
	fold();
	assert_int_equal(SAMPLES(.leaf = HOT, .key = LABEL_COMM), 25000);
	assert_int_equal(SAMPLES(.key = LABEL_TID), 5000);
}

TEST(samples_can_be_added_after_folding_again_and_again)
{
	for (int round = 1; round <= 4; round++) {
		add_rare_stacks(&subject, hot_key(round, 0), 10000);
		fold();
		assert_int_equal(SAMPLES(.through = COLD), round * 10000);
	}
}

TEST(old_slices_are_widened_before_any_stack_is_folded)
{
	struct sum_key key = hot_key(1, 0);
	uint64_t count = 0;

	subject.slicing.quantum_ns = 1000;
	for (uint32_t time = 0; time < 50000; time++) {
		add(&subject, key, 1, 1000);
		vector_push(&subject.slices, (struct profile_slice){ 0, time, 1, 1, 1000 });
	}
	fold();
	vector_for_each(slice, &subject.slices) {
		assert_int_equal(slice->count, slice->length);
		assert_in_range(slice->length * 1000ULL, 1000,
				slice->first * 1000ULL < subject.slicing.coarse_until_ns
					? subject.slicing.coarse_ns
					: 1000);
		count += slice->count;
	}
	assert_in_range(subject.slicing.coarse_until_ns / 1000, 40000, 49000);
	assert_int_equal(count, 50000);
	assert_int_equal(SAMPLES(.whole = true), 50000);
}

#define WITH_AGGREGATE(test) cmocka_unit_test_setup_teardown(test, start, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_AGGREGATE(nothing_is_folded_within_the_limit),
		WITH_AGGREGATE(rare_stacks_go_to_their_callers_and_hot_ones_stay),
		WITH_AGGREGATE(an_event_with_small_periods_is_not_folded_for_another),
		WITH_AGGREGATE(old_slices_are_widened_before_any_stack_is_folded),
		WITH_AGGREGATE(a_folded_wait_keeps_its_state),
		WITH_AGGREGATE(endless_threads_lose_their_ids_and_keep_name_and_stack),
		WITH_AGGREGATE(samples_can_be_added_after_folding_again_and_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
