/* What a picture must say beside its frames, so that it does not look more complete than it is. */
#pragma once

#include "report/flame_diff.h"

#define auto_notices __attribute__((cleanup(flame_notices_deinit)))

/* Adds a sentence for each loss, cut, replacement or filter. They have no control characters. */
void flame_notices_add(notice_list *notices, const struct flame_side *side,
		       const struct report_options *options);
/* Adds one on the times of the event's calls, if it has any. */
void flame_notices_add_calls(notice_list *notices, const struct flame_side *side,
			     const struct report_options *options);
/* Replaces a note for stderr by a sentence like the others. */
void flame_notice_make_sentence(char **notice);
void flame_notices_deinit(notice_list *notices);

/* The unit of weights under --value: "samples", or the event's own. */
static inline const char *flame_unit(const struct profile_event *event,
				     const struct report_options *options)
{
	return options->value == VALUE_SAMPLES ? "samples" : event->info.unit;
}
