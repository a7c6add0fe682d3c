#include "report/flame_notices.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/flame_tree.h"
#include "report/selection.h"

/* Every recording leaves the end of its last period unsampled. */
#define UNSAMPLED_WORTH_TELLING 0.05

/* Takes over `text`. */
static void add(notice_list *notices, char *text)
{
	vector_push(notices, text_printable(text));
	free(text);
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

	for (size_t i = 0; i < event->loss_count; i++) {
		const struct profile_tally *loss = &event->losses[i];

		if (loss->count)
			add(notices,
			    xasprintf("Lost samples: %" PRIu64 " (%.2f%% of those taken), %s.",
				      loss->count, 100 * flame_share(loss->count, info->taken),
				      loss->reason));
	}
	if (info->truncated)
		add(notices,
		    xasprintf("Truncated stacks: %" PRIu64 " (%.2f%%), under " TRUNCATED_NAME ".",
			      info->truncated,
			      100 * flame_share(info->truncated, event->reported)));
	if (unsampled >= UNSAMPLED_WORTH_TELLING)
		add(notices,
		    xasprintf("Unsampled: %.2f%% of the counter's reading.", 100 * unsampled));
	if (info->replaced)
		add(notices,
		    xasprintf("'%s' was requested, '%s' was used.", info->requested, info->name));
	if (!info->has_stacks)
		add(notices, xstrdup("Recorded without call stacks."));
	if (selection_is_filtered(options))
		add_filters(notices, side, options);
}

void flame_notices_deinit(notice_list *notices)
{
	vector_for_each(notice, notices)
		free(*notice);
	vector_deinit(notices);
}
