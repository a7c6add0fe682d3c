#include "source/labels.h"

#include "profile/labels.h"

const char *const wait_names[WAIT_KINDS] = {
	[WAIT_OTHER] = "other", [WAIT_FUTEX] = "futex",
	[WAIT_LOCK] = "lock",	[WAIT_CONDITION] = "condition",
	[WAIT_DISK] = "disk",	[WAIT_NETWORK] = "network",
	[WAIT_PIPE] = "pipe",	[WAIT_TERMINAL] = "terminal",
	[WAIT_POLL] = "poll",	[WAIT_TIMER] = "timer",
	[WAIT_CHILD] = "child", [WAIT_SIGNAL] = "signal",
	[WAIT_CPU] = "cpu",	[WAIT_THROTTLED] = "throttled",
};

void decode_wait(struct label_draft *draft, const struct sent_label *label)
{
	draft_text(draft, LABEL_WAIT, wait_names[label->number % WAIT_KINDS]);
}

static void draft_place(struct label_draft *draft, const char *key, uint64_t place)
{
	const struct decoder *decoder = draft->decoder;

	decoder->last_use[frame_file(place & ~PLACE_AFTER_FILE) % FILE_USE_SLOTS] = decoder->now;
	draft_number(draft, key, place, PLACE_UNIT);
}

void decode_data(struct label_draft *draft, const struct sent_label *label)
{
	draft_place(draft, LABEL_DATA, label->number);
}

void decode_lock_place(struct label_draft *draft, const struct sent_label *label)
{
	if (label->number >= FRAME_OFFSET_LIMIT)
		draft_place(draft, LABEL_LOCK_PLACE, label->number);
}
