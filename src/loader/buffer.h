/* One generation of samples, as the BPF programs left it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "records.h"

/* One event over all CPUs. taken = the counts and snapshots in the buffer + those lost. */
struct event_totals {
	uint64_t period_seen; /* before filtering */
	uint64_t idle_period;
	uint64_t blocked_ns;
	uint64_t taken;
	uint64_t lost_to_full_buffer, drops[DROP_KINDS];
	uint64_t first_time_ns, last_time_ns; /* 0 if there are none */
};

struct buffer {
	char *bytes;
	size_t size;
	bool has_files;
	struct event_totals events[MAX_EVENTS];
};

uint64_t event_totals_lost(const struct event_totals *totals);
void event_totals_add(struct event_totals *sum, const struct event_totals *more);

/* The record after `previous`, or the first if that is NULL. NULL at the end. */
struct record *buffer_next(const struct buffer *buffer, const struct record *previous);

#define buffer_for_each(item, buffer) \
	for (struct record *item = NULL; (item = buffer_next(buffer, item));)
