/* A diff as a flame graph, with all that the table and its notes would say around it. */
#include <math.h>

#include "base/alloc.h"
#include "diff/model.h"
#include "report/flame_notices.h"
#include "store/store.h"
#include "store/times.h"

static struct flame_side side_of(const struct diff *diff, const struct diff_event *event,
				 enum diff_side side)
{
	return (struct flame_side){ &diff->alignment.profiles[side], event->sides[side],
				    diff->titles[side], diff->recorded_ns[side] };
}

static void add_overlap(struct flame_comparison *comparison)
{
	struct span both = span_in_both(comparison->before.profile, comparison->after.profile);

	/* Files may be of the same time, and of different machines. */
	if (comparison->before.recorded_ns && both.end_ns)
		vector_push(
			&comparison->notices,
			xasprintf(
				"both sides hold the same %s, so changes look smaller than they are",
				duration_text(both.end_ns - both.start_ns).text));
}

static struct flame_comparison comparison_of(const struct diff *diff,
					     const struct diff_event *event)
{
	const char *const *programs = diff->alignment.programs;
	struct flame_comparison comparison = { .before = side_of(diff, event, BEFORE),
					       .after = side_of(diff, event, AFTER) };

	if (diff_has_cost(event)) {
		double old_total =
			event->weights[BEFORE] * event->costs[BEFORE] / event->costs[AFTER];

		comparison.total = diff_total_text(diff, event);
		if (diff->is_absolute)
			comparison.old_total = llround(fmax(fmin(old_total, 0x1p62), 1));
	}
	if (programs[BEFORE])
		vector_push(&comparison.notices, xasprintf("Renamed: '%s' is compared with '%s'",
							   programs[BEFORE], programs[AFTER]));
	add_overlap(&comparison);
	diff_list_doubts(diff, &comparison.notices);
	vector_for_each(notice, &comparison.notices)
		flame_notice_make_sentence(notice);
	return comparison;
}

static void comparison_deinit(struct flame_comparison *comparison)
{
	free(comparison->total);
	flame_notices_deinit(&comparison->notices);
}

void diff_svg(const struct diff *diff, FILE *out)
{
	struct flame_comparison comparison = comparison_of(diff, diff->events.items);

	flame_diff_svg(&comparison, &diff->report, out);
	comparison_deinit(&comparison);
}

void diff_html(const struct diff *diff, FILE *out)
{
	auto_vector VECTOR(struct flame_comparison) comparisons = { 0 };

	vector_for_each(event, &diff->events)
		vector_push(&comparisons, comparison_of(diff, event));
	flame_diff_html(comparisons.items, comparisons.size, &diff->report, out);
	vector_for_each(comparison, &comparisons)
		comparison_deinit(comparison);
}
