#include "report/binary_samples.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/stacks.h"
#include "report/selection.h"

/* Copies of one build may have other paths and times. */
static bool is_same_build(const struct profile_mapping *a, const struct profile_mapping *b)
{
	return a == b || (*a->build_id && !strcmp(a->build_id, b->build_id));
}

static uint32_t busiest(const struct profile *profile, const uint64_t *sums, const char *path)
{
	uint32_t best = NO_MAPPING;

	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		if (sums[i] && profile->mappings[i].kind == CODE_USER &&
		    (!path || !strcmp(path, profile->mappings[i].path)) &&
		    (best == NO_MAPPING || sums[i] > sums[best]))
			best = i;
	}
	return best;
}

static void note_others(const struct profile *profile, const uint64_t *sums,
			const struct profile_mapping *chosen, bool is_filtered)
{
	uint64_t kept = 0, left = 0;

	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		if (profile->mappings[i].kind == CODE_USER)
			*(is_same_build(chosen, &profile->mappings[i]) ? &kept : &left) += sums[i];
	}
	if (left && (is_filtered || left > kept / 10))
		note("this profile is for %s%s%s, with %.0f%% of the samples in user code: --dsos chooses "
		     "another binary, and --since and --until another build",
		     chosen->path, *chosen->build_id ? ", build id " : "", chosen->build_id,
		     100.0 * kept / (kept + left));
}

int binary_samples_choose(const struct profile *profile, const struct report_options *options,
			  struct binary_samples *samples, struct error *err)
{
	struct report_options by_count = *options;
	const struct profile_event *event;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;
	by_count.value = event->info.counts_unknown ? VALUE_PERIOD : VALUE_SAMPLES;

	auto_free(selection) struct selection *selection = selection_new(profile, event, &by_count);
	auto_mem uint64_t *counts = xcalloc(profile->frame_count + 1UL, sizeof(*counts));
	auto_mem uint64_t *sums = xcalloc(profile->mapping_count + 1UL, sizeof(*sums));

	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[i];
		uint32_t leaf = stack_leaf(profile, sample->stack);

		counts[leaf] += sample->weight;
		sums[profile->frames[leaf].mapping] += sample->weight;
	}

	uint32_t program = options->filters.dsos ? NO_MAPPING : main_program_of(profile, event);
	uint32_t chosen = busiest(profile, sums,
				  program == NO_MAPPING ? NULL : profile->mappings[program].path);

	if (chosen == NO_MAPPING)
		return error_set(
			err, ENODATA,
			"no sample of '%.100s' is in the binary's own code: choose another with "
			"--dsos, or another event with --event",
			event->info.name);
	note_others(profile, sums, &profile->mappings[chosen], options->filters.dsos);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (!is_same_build(&profile->mappings[chosen],
				   &profile->mappings[profile->frames[i].mapping]))
			counts[i] = 0;
	}
	*samples = (struct binary_samples){ take(counts), event, &profile->mappings[chosen] };
	return 0;
}
