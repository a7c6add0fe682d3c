#include "event/event.h"

#include "base/alloc.h"
#include "base/clock.h"

/* No CPU runs much faster, and few events occur more often than cycles. */
#define MOST_EVENTS_PER_SECOND 5000000000ULL
/* The kernel's default limit, above which it throttles. */
#define MOST_SAMPLES_PER_SECOND 100000

void event_list_deinit(event_list *events)
{
	vector_for_each(event, events) {
		free(event->requested);
		free(event->name);
	}
	vector_deinit(events);
}

bool event_is_clock(const struct event *event)
{
	if (event->hook == HOOK_SWITCH)
		return true;
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
		event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t event_expected_rate(const struct event *event)
{
	if (event->attr.freq)
		return event->attr.sample_freq;

	uint64_t per_second = event_is_clock(event) ? NS_PER_SECOND : MOST_EVENTS_PER_SECOND;
	uint64_t rate = per_second / event->attr.sample_period ?: 1;

	return rate < MOST_SAMPLES_PER_SECOND ? rate : MOST_SAMPLES_PER_SECOND;
}

/* The user's own spelling, as long as it tells the truth. */
static char *name_in_use(const struct event *event)
{
	if (!event->replaced && !event->max_precise)
		return xstrdup(event->requested);

	const char *level = event->drop_kernel ? "u" : event->drop_user ? "k" : "";
	int precise_ip = event->attr.precise_ip;

	return xasprintf("%s%s%s%.*s", event->base_name, *level || precise_ip ? ":" : "", level,
			 precise_ip, "ppp");
}

void event_set_precision(struct event *event, unsigned precise_ip)
{
	struct perf_event_attr *attr = &event->attr;

	attr->precise_ip = precise_ip;
	/* Rules out large PEBS, which shows the program only the last record of each batch. */
	attr->wakeup_events = precise_ip > 0;
	/*
	 * A precise event refuses a program that calls bpf_get_stack() unless it has this flag. The
	 * flag makes the kernel walk both stacks for every sample, so no other event gets it.
	 */
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
	if (precise_ip && event->kernel_stack)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;

	free(event->name);
	event->name = name_in_use(event);
}
