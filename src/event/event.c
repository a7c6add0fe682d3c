#include "event/event.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

/* No CPU runs much faster, and few events occur more often than cycles. */
#define MOST_EVENTS_PER_SECOND 5000000000ULL
/* The kernel's default limit, above which it throttles. */
#define MOST_SAMPLES_PER_SECOND 100000

void event_drop_parts(struct event *event)
{
	vector_for_each(part, &event->parts) {
		free(part->pmu);
		vector_deinit(&part->cpus);
	}
	vector_deinit(&event->parts);
}

void event_list_deinit(event_list *events)
{
	vector_for_each(event, events) {
		free(event->requested);
		free(event->name);
		free(event->base_name);
		free(event->label);
		free(event->unit);
		free(event->place);
		free(event->filter);
		free(event->weight);
		event_desc_deinit(&event->desc);
		event_drop_parts(event);
	}
	vector_deinit(events);
}

size_t event_list_descriptors(const event_list *events)
{
	size_t count = 0;

	vector_for_each(event, events)
		count += event->parts.size ?: 1;
	return count;
}

void attr_set_encoding(struct perf_event_attr *attr, const struct encoding *encoding)
{
	attr->type = encoding->type;
	attr->config = encoding->config[0];
	attr->config1 = encoding->config[1];
	attr->config2 = encoding->config[2];
}

bool event_has_counter(const struct event *event)
{
	return event->hook != HOOK_SWITCH && event->hook != HOOK_SOURCE && !event->filter &&
	       !event->weight;
}

bool event_is_clock(const struct event *event)
{
	if (event->hook == HOOK_SWITCH)
		return true;
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
		event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

struct event_desc event_describe(const struct event *event)
{
	struct event_desc desc = event->desc;

	if (event->replaced)
		desc.label = "";
	if (!event_is_clock(event) || desc.kind != EVENT_OCCURRENCES)
		return desc;
	/* It has fallen back to a clock, or was given as one's number. */
	desc.kind = EVENT_CPU_TIME;
	desc.unit = UNIT_NANOSECONDS;
	desc.pmu = "";
	desc.base = event->attr.config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";
	return desc;
}

bool event_is_hardware(const struct event *event)
{
	return event->hook == HOOK_OVERFLOW && event->attr.type != PERF_TYPE_SOFTWARE &&
	       event->attr.type != PERF_TYPE_BREAKPOINT;
}

bool event_is_paced(const struct event *event)
{
	return event->hook == HOOK_OVERFLOW && !event->counting && !event->attr.freq &&
	       !event_is_hardware(event) && !event_is_clock(event);
}

/* The kernel throttles interrupts, and other software events need none. */
bool event_can_be_throttled(const struct event *event)
{
	return !event->counting && event->hook == HOOK_OVERFLOW &&
	       (event_is_hardware(event) || event_is_clock(event));
}

uint64_t event_expected_rate(const struct event *event)
{
	if (event->counting)
		return 0;
	if (event->attr.freq)
		return event->attr.sample_freq;

	uint64_t per_second = event_is_clock(event) ? NS_PER_SECOND : MOST_EVENTS_PER_SECOND;
	uint64_t rate = per_second / event->attr.sample_period ?: 1;

	return rate < MOST_SAMPLES_PER_SECOND ? rate : MOST_SAMPLES_PER_SECOND;
}

char *event_spell(const char *base_name, const char *modifiers)
{
	bool has_terms = base_name[strlen(base_name) - 1] == '/';

	return xasprintf("%s%s%s", base_name, *modifiers && !has_terms ? ":" : "", modifiers);
}

/* The user's own spelling, as long as it tells the truth. */
static char *name_in_use(const struct event *event)
{
	if (!event->replaced && (event->label || !event->max_precise))
		return xstrdup(event->label ?: event->requested);

	auto_mem char *modifiers =
		xasprintf("%s%.*s", event->modifiers, (int)event->attr.precise_ip, "ppp");

	return event_spell(event->base_name, modifiers);
}

/* IBS refuses to exclude anything, and leaves that to the program. */
static void exclude_levels(struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	bool can = event->ibs == IBS_NEVER || (event->ibs == IBS_IF_PRECISE && !attr->precise_ip) ||
		   event->counting;

	attr->exclude_user = can && event->drop_user;
	attr->exclude_kernel = can && event->drop_kernel;
	attr->exclude_hv = can && strpbrk(event->modifiers, "uk") && !strchr(event->modifiers, 'h');
}

void event_set_precision(struct event *event, unsigned precise_ip)
{
	struct perf_event_attr *attr = &event->attr;

	attr->precise_ip = precise_ip;
	exclude_levels(event);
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
