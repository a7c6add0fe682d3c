#include "report/flame_notices.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/counts.h"
#include "report/flame_tree.h"
#include "report/selection.h"
#include "report/unit_columns.h"

/* Every recording leaves the end of its last period unsampled. */
#define UNSAMPLED_WORTH_TELLING 0.05
#define MULTIPLEXING_WORTH_TELLING 1.01

/* Takes over `text`. */
static void add(notice_list *notices, char *text)
{
	vector_push(notices, text_printable(text));
	free(text);
}

static void add_count(notice_list *notices, const char *what, uint64_t count, uint64_t whole,
		      const char *detail)
{
	double percent = 100 * flame_share(count, whole);

	if (count)
		add(notices, xasprintf("%s: %" PRIu64 " (%s%.2f%%), %s.", what, count,
				       percent < 0.01 ? "<" : "", fmax(percent, 0.01), detail));
}

static void add_filters(notice_list *notices, const struct flame_side *side,
			const struct report_options *options)
{
	auto_free(selection) struct selection *selection =
		selection_new(side->profile, side->event, options);
	uint64_t all = report_weight(options, side->event->reported, side->event->weight);

	add(notices, xasprintf("Filters leave %.2f%% of the profile.",
			       100 * flame_share(selection->weight, all)));
}

void flame_notices_add(notice_list *notices, const struct flame_side *side,
		       const struct report_options *options)
{
	const struct profile_event *event = side->event;
	const struct profile_event_info *info = &event->info;
	double unsampled = flame_share(info->unsampled, info->count);

	for (size_t i = 0; i < event->loss_count; i++)
		add_count(notices, "Lost samples", event->losses[i].count, info->taken,
			  event->losses[i].reason);
	add_count(notices, "Truncated stacks", info->truncated, event->reported,
		  "under " TRUNCATED_NAME);
	add_count(notices, "Folded stacks", info->folded, event->reported,
		  "ending in " FOLDED_NAME);
	add_count(notices, "Folded labels", samples_with_other_values(side->profile, event),
		  event->reported, "with " OTHER_VALUE_NAME " for a rare value");
	if (side->profile->slicing.to_ns)
		add(notices, xasprintf("Only time between %.3f and %.3f s.",
				       side->profile->slicing.from_ns / 1e9,
				       side->profile->slicing.to_ns / 1e9));
	if (unsampled >= UNSAMPLED_WORTH_TELLING)
		add(notices,
		    xasprintf("Unsampled: %.2f%% of the counter's reading.", 100 * unsampled));
	if (counts_scale(info) >= MULTIPLEXING_WORTH_TELLING)
		add(notices, xasprintf("Multiplexed: sampled for %.2f%% of the time.",
				       100 / counts_scale(info)));
	if (info->replaced)
		add(notices,
		    xasprintf("'%s' was requested, '%s' was used.", info->requested, info->name));
	if (!info->has_stacks)
		add(notices, xstrdup("Recorded without call stacks."));
	if (selection_is_filtered(options))
		add_filters(notices, side, options);
}

void flame_notices_add_calls(notice_list *notices, const struct flame_side *side,
			     const struct report_options *options)
{
	char *calls = latency_notice(side->profile, side->event, options);

	if (calls)
		add(notices, calls);
}

void flame_notice_make_sentence(char **notice)
{
	auto_mem char *given = *notice, *printable = text_printable(given);

	*notice = xasprintf("%c%s.", toupper((unsigned char)*printable), printable + 1);
}

void flame_notices_deinit(notice_list *notices)
{
	vector_for_each(notice, notices)
		free(*notice);
	vector_deinit(notices);
}
