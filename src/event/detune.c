#include "event/detune.h"

#include <sys/param.h>

#include "base/clock.h"

/* The shift is 0.4% to 0.8%, so the samples pass through a whole period every 128 to 256. */
#define LEAST_SHIFT_DIVISOR 256
/* Below this, the smallest step of a whole number is over 2%. */
#define LEAST_DETUNED 50

static uint64_t shifted(uint64_t value, uint64_t low, uint64_t high, uint32_t random)
{
	double share = (1 + (random >> 1) / 0x1p31) / LEAST_SHIFT_DIVISOR;
	uint64_t shift = MAX((uint64_t)(value * share), 1);
	bool can_fall = value - shift >= low, can_rise = value + shift <= high;

	if (value < LEAST_DETUNED)
		return value;
	if (can_rise && (random & 1 || !can_fall))
		return value + shift;
	return can_fall ? value - shift : value;
}

void detune(struct perf_event_attr *attr, uint64_t max_sample_rate, uint32_t random)
{
	const struct event event = { .attr = *attr };

	/* Whoever gives an odd period, such as a prime, has seen to this already. */
	if (!attr->sample_period || !event_can_be_throttled(&event) ||
	    (!attr->freq && attr->sample_period % 2))
		return;
	if (event_is_clock(&event)) {
		uint64_t period =
			attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
		uint64_t shortest = MAX(NS_PER_SECOND / max_sample_rate, SHORTEST_CLOCK_PERIOD_NS);

		attr->freq = false;
		attr->sample_period = shifted(period, shortest, INT64_MAX, random);
	} else {
		attr->sample_period = shifted(attr->sample_period, 1,
					      attr->freq ? max_sample_rate : INT64_MAX, random);
	}
}
