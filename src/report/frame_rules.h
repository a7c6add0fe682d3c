/* Which of a frame's functions --frames, --hide and --collapse leave to be shown. */
#pragma once

#include "report/frame_view.h"

enum frame_fate {
	FRAME_SHOWN,
	FRAME_HIDDEN,
	FRAME_COLLAPSED, /* it is shown, and its callees are not */
};

struct frame_rules {
	const struct profile *profile;
	enum frame_choice choice;
	uint8_t *function_fates;
	bool *is_mapping_hidden;
};

void frame_rules_init(struct frame_rules *rules, const struct profile *profile,
		      const struct report_options *options);
void frame_rules_deinit(struct frame_rules *rules);

/* Unless it is hidden, the frame gets the lines that stay, which are put in `room`. */
enum frame_fate frame_rules_apply(const struct frame_rules *rules, struct profile_frame *frame,
				  struct profile_line *room);

/* Notes on stderr the patterns that match nothing. */
void frame_rules_note_unmatched(const struct profile *profile,
				const struct report_options *options);
