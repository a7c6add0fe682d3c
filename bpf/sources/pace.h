/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Picking samples from an event whose program runs at every hit. */
#pragma once

#include "state.h"

/* Any one hit of each period. The last would be the same call every time, if calls take turns. */
static __always_inline __u64 pace_by_period(struct pace *pace, __u64 period)
{
	if (period == 1)
		return 1;
	if (!pace->hits)
		pace->period = bpf_get_prandom_u32() % period;

	bool is_picked = pace->hits == pace->period;

	pace->hits = pace->hits + 1 < period ? pace->hits + 1 : 0;
	return is_picked ? period : 0;
}

/* Like the kernel, steer the period towards the frequency. It may double at each step. */
static __always_inline __u64 pace_by_interval(struct pace *pace, __u64 interval_ns)
{
	__u64 hits = ++pace->hits;

	if (hits < pace->period)
		return 0;

	__u64 now = bpf_ktime_get_ns(), elapsed = now - pace->time_ns;

	pace->hits = 0;
	pace->time_ns = now;
	pace->period = elapsed > interval_ns / 2 ? hits * interval_ns / elapsed : 2 * hits;
	return hits;
}

/* Counts a hit. Returns the hits that a sample now stands for, or 0 if it is not time for one. */
static __always_inline __u64 pace_hit(struct pace *pace, __u32 event)
{
	const volatile struct event_settings *kind = &settings.events[event];

	return kind->period ? pace_by_period(pace, kind->period)
			    : pace_by_interval(pace, kind->interval_ns);
}
