/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which parts of the probes' programs a run needs. The sets have a bit for each event. */
#pragma once

#include <linux/types.h>

struct probe_settings {
	__u64 min_latency_ns;
	__u64 heap_interval; /* bytes between samples; 0 if the heap is not followed */
	__u16 tested;	     /* they have a filter or a weight */
	__u16 counted, timed;
	__u16 with_data; /* their samples are labelled with what they touched */
	/* An event's index plus one, or 0. */
	__u8 alloc_event, live_event, wakeup_event;
	__u8 heap_is_reported; /* by the preloaded library, which also picks the samples */
	__u8 tests_text;
	__u8 reserved[3];
};
_Static_assert(sizeof(struct probe_settings) == 32, "implicit padding");
