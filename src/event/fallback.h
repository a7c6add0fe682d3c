/* Finds the nearest thing to an event that a machine can sample, and explains refusals. */
#pragma once

#include "event/event.h"

/* The machine, which tests replace by one with other hardware. */
struct event_opener {
	/* Returns a descriptor, or a negative errno. */
	int (*open)(const struct perf_event_attr *attr, const void *context);
	const void *context;
	uint64_t max_sample_rate;

	/* For an event with parts: the one to open, and a way to try the others (0 or -errno). */
	const struct event_part *part;
	int (*try_part)(const struct perf_event_attr *attr, const struct event_part *part,
			const void *context);
};

/*
 * Returns a descriptor for the event. The first success settles it: until then its precision or
 * frequency may be lowered, or cpu-clock may take its place, unless `strict`. A failure leaves it
 * as it was. The error is ESRCH for a thread that has exited and ENODEV for a CPU that is offline.
 */
int event_open(struct event *event, const struct event_opener *opener, bool strict,
	       struct error *err);
