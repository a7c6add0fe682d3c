#include "profile/runs.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "profile/labels.h"

uint32_t profile_run_of(const struct profile *profile, uint32_t set)
{
	int32_t run = label_id(profile, set, LABEL_RUN);

	return run > 0 && run <= MAX_RUNS ? run - 1 : 0;
}

uint32_t profile_run_count(const struct profile *profile)
{
	uint32_t count = 1;

	for (uint32_t set = 0; set < profile->label_set_count; set++)
		count = MAX(count, profile_run_of(profile, set) + 1);
	return count;
}

int profile_merger_add_runs(struct profile_merger *merger, const struct profile *profile,
			    uint32_t *count, struct error *err)
{
	uint32_t runs = profile_run_count(profile);
	auto_mem struct profile_label *labels =
		xcalloc(profile->label_count + runs, sizeof(*labels));
	auto_mem struct profile_label_set *sets =
		xcalloc(profile->label_set_count + 1UL, sizeof(*sets));
	auto_vector VECTOR(uint32_t) members = { 0 };
	struct profile numbered = *profile;

	if (*count + runs > MAX_RUNS)
		return error_set(err, EFBIG, "that is more than the limit of %d runs: give fewer",
				 MAX_RUNS);
	for (uint32_t i = 0; i < profile->label_count; i++)
		labels[i] = profile->labels[i];
	for (uint32_t run = 0; run < runs; run++)
		labels[profile->label_count + run] =
			(struct profile_label){ LABEL_RUN, .number = *count + run + 1,
						.unit = LABEL_ID_UNIT };
	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		size_t first = members.size;

		for (uint32_t i = 0; i < profile->label_sets[set].count; i++) {
			const struct profile_label *label = label_at(profile, set, i);

			if (label->text || strcmp(label->key, LABEL_RUN) != 0)
				vector_push(&members, profile->label_sets[set].labels[i]);
		}
		vector_push(&members, profile->label_count + profile_run_of(profile, set));
		sets[set].count = members.size - first;
	}
	for (size_t set = 0, first = 0; set < profile->label_set_count; first += sets[set++].count)
		sets[set].labels = members.items + first;
	numbered.labels = labels;
	numbered.label_count += runs;
	numbered.label_sets = sets;
	*count += runs;
	return profile_merger_add(merger, &numbered, err);
}
