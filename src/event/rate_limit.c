#include "event/rate_limit.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define LONGEST_SILENCE_NS (60 * NS_PER_SECOND)

void rate_limit_note_fall(uint64_t usual, uint64_t limit, const struct event *throttled)
{
	auto_mem char *effect = throttled ? xasprintf("'%s' is throttled", throttled->name)
					  : xstrdup("it stays there for every tool");

	note(RATE_SYSCTL " fell from %" PRIu64 " to %" PRIu64 " during the run, and %s: "
			 "restore it with 'sysctl -w " RATE_SYSCTL "=%" PRIu64 "'",
	     usual, limit, effect, usual);
}

void rate_watch_update(struct rate_watch *watch, const event_list *events, uint64_t limit,
		       uint64_t now_ns, bool run_ends)
{
	const struct event *throttled = NULL;
	bool samples = false;

	if (limit >= watch->usual) {
		*watch = (struct rate_watch){ .usual = limit };
		return;
	}
	vector_for_each(event, events) {
		samples |= !event->counting;
		if (!throttled && event_can_be_throttled(event) &&
		    event_expected_rate(event) > limit)
			throttled = event;
	}
	watch->fell_ns = watch->fell_ns ?: now_ns;

	bool due = run_ends || now_ns - watch->fell_ns >= LONGEST_SILENCE_NS;

	if (throttled ? watch->noted_throttling : !samples || watch->noted || !due)
		return;
	rate_limit_note_fall(watch->usual, limit, throttled);
	watch->noted = true;
	watch->noted_throttling = throttled;
}
