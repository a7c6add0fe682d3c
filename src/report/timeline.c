#include "report/timeline.h"

#include <string.h>

#include "base/alloc.h"
#include "report/time_ranges.h"

static int earliest_first(const void *left, const void *right)
{
	const struct profile_slice *a = left, *b = right;

	return compare_numbers(a->first, b->first) ?: compare_numbers(a->sample, b->sample);
}

int timeline_list(const struct profile *profile, const struct profile_event *event,
		  const struct report_options *options, slice_list *list, struct error *err)
{
	if (time_require_slices(profile, "that format", err) < 0 ||
	    profile_check_single_slices(profile, 1, err) < 0)
		return -1;

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_mem bool *is_selected = xcalloc(event->sample_count, sizeof(*is_selected));

	for (size_t i = 0; i < selection->samples.size; i++)
		is_selected[selection_origin(selection, i)] = true;
	for (size_t i = 0; i < event->slice_count; i++) {
		const struct profile_slice *slice = &event->slices[i];

		for (uint32_t at = slice->first;
		     is_selected[slice->sample] && at - slice->first < slice->length; at++) {
			struct profile_slice part = slice_part(slice, at, at + 1ULL);

			part.weight = report_weight(options, part.count, part.weight);
			if (part.weight)
				vector_push(list, part);
		}
	}
	slices_compact(list);
	vector_sort(list, earliest_first);
	return 0;
}

bool is_wait_name(const char *marker)
{
	return !strcmp(marker, SLEEPING_NAME) || !strcmp(marker, UNINTERRUPTIBLE_NAME) ||
	       !strcmp(marker, RUNNABLE_NAME);
}

bool stack_is_waiting(const struct profile *profile, uint32_t stack)
{
	uint32_t leaf = stack_leaf(profile, stack);

	return frame_is_marker(profile, leaf, NULL) &&
	       is_wait_name(profile->functions[profile->frames[leaf].lines->function].name);
}
