/* Slices of time through coarsening, merging and views. */
#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/builder.h"
#include "profile/labels.h"
#include "profile/merge.h"
#include "report/time_ranges.h"

#define START_NS (1000 * NS_PER_SECOND)
#define SLICES 1000

struct made {
	unsigned seed;
	uint64_t start_ns, quantum_ms;
	int entries, longest, values;
};

static struct profile *make(struct made made)
{
	struct profile_builder *builder = profile_builder_new();
	uint64_t quantum_ns = made.quantum_ms * NS_PER_MS;

	profile_builder_set_time(builder, made.start_ns, SLICES * quantum_ns);
	profile_builder_set_slicing(builder, (struct slicing){ .quantum_ns = quantum_ns });
	profile_builder_event(builder, &(struct profile_event_info){ .name = "cpu-clock",
								     .unit = "nanoseconds" });
	while (made.entries--) {
		auto_mem char *name = xasprintf("f%d", rand_r(&made.seed) % 5);
		uint32_t frame = profile_builder_marker(builder, name);
		struct profile_label label = {
			"id", NULL, made.entries % 2 ? 0 : rand_r(&made.seed) % (made.values ?: 1),
			"id"
		};
		struct profile_slice slice = { .length =
						       1 + rand_r(&made.seed) % (made.longest ?: 1),
					       .count = 1 + rand_r(&made.seed) % 9,
					       .weight = 1 + rand_r(&made.seed) % 100000 };

		slice.first = rand_r(&made.seed) % (SLICES - slice.length + 1);
		slice.sample = profile_builder_add_sample(
			builder, 0,
			&(struct profile_sample){ profile_builder_labels(builder, &label, 1),
						  profile_builder_stack(builder, &frame, 1),
						  slice.count, slice.weight });
		profile_builder_add_slice(builder, 0, slice);
	}
	return profile_builder_finish(builder);
}

#define MADE(name, ...) \
	auto_free(profile) struct profile *name = make((struct made){ .seed = __VA_ARGS__ })

static void assert_slices_add_up(const struct profile *profile)
{
	const struct profile_event *event = profile->events;
	size_t next = 0;

	for (size_t i = 0; i < event->sample_count; i++) {
		struct profile_sample left = event->samples[i];

		for (; next < event->slice_count && event->slices[next].sample == i; next++) {
			left.count -= event->slices[next].count;
			left.weight -= event->slices[next].weight;
		}
		assert_int_equal(left.count | left.weight, 0);
	}
	assert_int_equal(next, event->slice_count);
}

static struct profile *view(const struct profile *profile, struct report_options options, int side)
{
	struct profile *part = NULL;
	struct error err;

	if (report_view_time_of_side(profile, &options, side, &part, &err) < 0)
		fail_msg("%s", err.message);
	assert_slices_add_up(part);
	return part;
}

static uint64_t weight_in(const struct profile *profile, const char *ranges)
{
	auto_free(profile) struct profile *part =
		view(profile, (struct report_options){ .time_ranges = ranges }, 0);

	return part->events->weight;
}

static struct profile *merged(struct merge_options options, const struct profile *first,
			      const struct profile *second)
{
	struct profile_merger *merger = profile_merger_new(options);
	struct error err;

	assert_int_equal(profile_merger_add(merger, first, &err), 0);
	assert_int_equal(profile_merger_add(merger, second, &err), 0);

	struct profile *sum = profile_merger_finish(merger);

	assert_int_equal(sum->events->weight, first->events->weight + second->events->weight);
	if (sum->slicing.quantum_ns)
		assert_slices_add_up(sum);
	return sum;
}

TEST(a_range_and_the_rest_make_the_whole)
{
	for (unsigned seed = 1; seed <= 30; seed++) {
		MADE(profile, seed, START_NS, 10, 200, 300);
		auto_mem char *ranges = xasprintf("rest:0.%u,%u.5 8,8.03", seed % 9, 1 + seed % 8);
		struct report_options options = { .time_ranges = ranges,
						  .quantum_ns = seed % 3 * 70 * NS_PER_MS,
						  .keys = { SORT_TIME },
						  .key_count = seed % 2 };
		auto_free(profile) struct profile *rest = view(profile, options, 0),
						  *part = view(profile, options, 1);

		assert_true(rest->events->weight && part->events->weight);
		assert_int_equal(rest->events->weight + part->events->weight,
				 profile->events->weight);
		assert_int_equal(rest->events->reported + part->events->reported,
				 profile->events->reported);
		assert_int_equal(rest->duration_ns + part->duration_ns, profile->duration_ns);
	}
}

TEST(perfs_forms_mean_the_same_times)
{
	static const char *const same[][2] = {
		{ "1,2", "10%-20%" },
		{ "1,2", "10%/2" },
		{ "1,2", "1000ms,2s" },
		{ "0,2", "10%/1,10%/2" },
		{ "0,2", ",2" },
		{ "9,10", "9," },
		{ "1,3", "2,3 1,2.5" },
		{ "0,1 3,4", "0%-10%,30%-40%" },
		{ "1,1.01", "1.002,1.004" },
	};
	static const char *const bad[] = { "",	      "1",    "2,1",	 "1,1",	    "a,b",
					   "1,2,3",   "10%",  "10%/0",	 "10%/11",  "20%-10%",
					   "0%-101%", "-1,2", "nan%-5%", "1,2:3,4", "rest" };
	MADE(profile, 1, START_NS, 10, 5000);
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_in_range(weight_in(profile, same[i][0]), 1, profile->events->weight / 3);
		assert_int_equal(weight_in(profile, same[i][0]), weight_in(profile, same[i][1]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(time_ranges_check(bad[i], false, &err), -1);
	assert_int_equal(time_ranges_check("rest:rest", true, &err), -1);
}

TEST(merged_profiles_keep_their_times_in_either_order)
{
	MADE(early, 1, START_NS, 10, 500);
	MADE(late, 2, START_NS + 60 * NS_PER_SECOND, 20, 500);

	for (int order = 0; order < 2; order++) {
		auto_free(profile) struct profile *sum = merged(
			(struct merge_options){ 0 }, order ? late : early, order ? early : late);

		assert_int_equal(sum->slicing.quantum_ns, 20 * NS_PER_MS);
		assert_int_equal(weight_in(sum, "2,3"), weight_in(early, "2,3"));
		assert_int_equal(weight_in(sum, "62,63"), weight_in(late, "2,3"));
		assert_int_equal(weight_in(sum, "10,60"), 0);
	}
}

TEST(a_sum_has_slices_only_if_every_sample_has)
{
	MADE(timed, 1, START_NS, 1, 50);
	MADE(untimed, 2, START_NS, 0, 50);
	MADE(years_later, 3, START_NS + 100000000 * NS_PER_SECOND, 1, 50);
	auto_free(profile) struct profile *mixed =
		merged((struct merge_options){ 0 }, timed, untimed);
	auto_free(profile) struct profile *wide =
		merged((struct merge_options){ 0 }, timed, years_later);

	assert_int_equal(mixed->slicing.quantum_ns + mixed->events->slice_count, 0);
	assert_int_equal(weight_in(wide, "100,"), years_later->events->weight);
}

TEST(old_slices_get_coarser_and_new_ones_stay)
{
	MADE(first, 1, START_NS, 10, 20000);
	MADE(second, 2, START_NS + 10 * NS_PER_SECOND, 10, 20000);
	auto_free(profile) struct profile *sum = merged(
		(struct merge_options){ .max_slice_bytes = 1000 * sizeof(struct profile_slice) },
		first, second);

	assert_in_range(sum->events->slice_count, 500, 1000);
	assert_in_range(sum->slicing.coarse_until_ns, 18 * NS_PER_SECOND, 19500 * NS_PER_MS);
	assert_int_equal(sum->slicing.coarse_ns, 320 * NS_PER_MS);
	assert_int_equal(weight_in(sum, "19.6,19.61"), weight_in(second, "9.6,9.61"));
	assert_int_equal(weight_in(sum, "0.32,0.96"), weight_in(first, "0.32,0.96"));
}

TEST(a_bounded_sum_folds_rare_values_and_no_stacks)
{
	MADE(first, 1, START_NS, 0, 20000, 1, 1000000);
	MADE(second, 2, START_NS, 0, 20000, 1, 1000000);
	auto_free(profile) struct profile *sum =
		merged((struct merge_options){ .max_bytes = 256 << 10 }, first, second);

	assert_in_range(sum->bytes, 1, 256 << 10);
	assert_int_equal(sum->events->info.folded, 0);
	assert_in_range(100 * samples_with_other_values(sum, sum->events) / sum->events->reported,
			45, 52);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_and_the_rest_make_the_whole),
		cmocka_unit_test(perfs_forms_mean_the_same_times),
		cmocka_unit_test(merged_profiles_keep_their_times_in_either_order),
		cmocka_unit_test(a_sum_has_slices_only_if_every_sample_has),
		cmocka_unit_test(old_slices_get_coarser_and_new_ones_stay),
		cmocka_unit_test(a_bounded_sum_folds_rare_values_and_no_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
