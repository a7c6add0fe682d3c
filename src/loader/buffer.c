#include "loader/buffer.h"

#include <sys/param.h>

uint64_t event_totals_lost(const struct event_totals *totals)
{
	uint64_t lost = totals->lost_to_full_buffer;

	for (int kind = 0; kind < DROP_KINDS; kind++)
		lost += totals->drops[kind];
	return lost;
}

void event_totals_add(struct event_totals *sum, const struct event_totals *more)
{
	sum->period_seen += more->period_seen;
	sum->idle_period += more->idle_period;
	sum->blocked_ns += more->blocked_ns;
	sum->taken += more->taken;
	sum->lost_to_full_buffer += more->lost_to_full_buffer;
	for (int kind = 0; kind < DROP_KINDS; kind++)
		sum->drops[kind] += more->drops[kind];
	if (more->first_time_ns &&
	    (!sum->first_time_ns || more->first_time_ns < sum->first_time_ns))
		sum->first_time_ns = more->first_time_ns;
	sum->last_time_ns = MAX(sum->last_time_ns, more->last_time_ns);
}

struct record *buffer_next(const struct buffer *buffer, const struct record *previous)
{
	size_t position = previous ? (const char *)previous - buffer->bytes + previous->size : 0;

	for (; position < buffer->size; position += BLOCK_BYTES - position % BLOCK_BYTES) {
		struct record *record = (struct record *)(buffer->bytes + position);

		if (record->size)
			return record;
	}
	return NULL;
}
