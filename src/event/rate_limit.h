/*
 * When interrupts are slow the kernel lowers its limit on sample rates, for every tool and until
 * someone raises it again. So a fall is worth a note even if it does not slow us.
 */
#pragma once

#include "event/event.h"

#define RATE_SYSCTL "kernel.perf_event_max_sample_rate"

struct rate_watch {
	uint64_t usual;	  /* the highest limit seen; set it first, and zero the rest */
	uint64_t fell_ns; /* when it was first seen lower, or 0 */
	bool noted, noted_throttling;
};

/*
 * It falls in steps, so the note waits until an event is throttled, the run ends, or a minute has
 * passed. Only throttling that begins after that brings a second one.
 */
void rate_watch_update(struct rate_watch *watch, const event_list *events, uint64_t limit,
		       uint64_t now_ns, bool run_ends);

/* `throttled` is an event that suffers from it, or NULL. */
void rate_limit_note_fall(uint64_t usual, uint64_t limit, const struct event *throttled);
