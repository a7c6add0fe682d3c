#include "serve/gate.h"

#include <errno.h>

#include "base/clock.h"

#define GLANCE_NS (100 * NS_PER_MS)

static int wait_for_turn(struct gate *gate, const struct client *client, struct error *err)
{
	uint64_t end_ns = monotonic_ns() + MAX_GATE_SECONDS * NS_PER_SECOND;

	for (uint64_t next_ns; (next_ns = monotonic_ns() + GLANCE_NS) < end_ns;) {
		struct timespec next = timespec_of(next_ns);

		if (!pthread_mutex_clocklock(&gate->lock, CLOCK_MONOTONIC, &next))
			return 0;
		if (!client_is_there(client))
			return error_set(err, ECANCELED, "the connection is closing");
	}
	return error_set(err, EBUSY, "other queries have taken %d s: try again later",
			 MAX_GATE_SECONDS);
}

int gate_enter(struct gate *gate, const struct client *client, struct error *err)
{
	int result = ++gate->wanting <= MAX_AT_GATE
			     ? wait_for_turn(gate, client, err)
			     : error_set(err, EBUSY, "%d queries are under way: try again later",
					 MAX_AT_GATE);

	if (result < 0)
		gate->wanting--;
	return result;
}

void gate_leave(struct gate *gate)
{
	pthread_mutex_unlock(&gate->lock);
	gate->wanting--;
}
