#include "cli/chosen_events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "cli/options_sources.h"
#include "event/machine.h"

/* Someone who named no frequency should not be refused because the kernel lowered its limit. */
static uint64_t default_frequency(void)
{
	uint64_t limit = machine_max_sample_rate();

	if (limit >= DEFAULT_FREQUENCY)
		return DEFAULT_FREQUENCY;
	note("sampling at %" PRIu64 " Hz, the limit in kernel.perf_event_max_sample_rate", limit);
	return limit;
}

static int refuse_harmful(const event_list *events, struct error *err)
{
	vector_for_each(event, events) {
		if (event->attr.type == PERF_TYPE_BREAKPOINT && !event->counting &&
		    !machine_can_sample_breakpoints())
			return error_set(
				err, ENOSYS,
				"on this kernel, sampling %s would hang whatever hits it: "
				"use Linux 6.1.55, 6.5.5 or later, or count it with 'bpfprof stat'",
				event->requested);
	}
	return 0;
}

/* The filter is part of what the event measures, so profiles with another do not pair up. */
static void set_filter(struct event *event, const char *filter)
{
	auto_mem char *base = (char *)event->desc.base;

	event->filter = xstrdup(filter);
	event->desc.base = xasprintf("%s if %s", base, filter);
	event_set_precision(event, event->attr.precise_ip);
}

int chosen_events_parse(struct settings *settings, event_list *events, struct error *err)
{
	if (!settings->events.size && source_options_add_events(settings))
		vector_push(&settings->events, DEFAULT_EVENT);

	/* To perf, --event is the long form of -e; without -e it can mean nothing else. */
	const string_list *texts =
		settings->events.size ? &settings->events : &settings->shown_events;
	struct event_defaults defaults = settings->event_defaults;

	if (defaults.frequency && defaults.period)
		return error_usage(err, "-F and -c both set the rate: give only one of them");
	defaults.frequency_given = defaults.frequency;
	if (!defaults.frequency && !defaults.period)
		defaults.frequency = default_frequency();

	if (!texts->size && event_list_parse(events, DEFAULT_EVENT, &defaults, err) < 0)
		return -1;
	for (size_t i = 0; i < texts->size; i++) {
		size_t first = events->size;

		if (event_list_parse(events, texts->items[i], &defaults, err) < 0)
			return -1;
		for (size_t j = first; settings->filters[i] && j < events->size; j++)
			set_filter(&events->items[j], settings->filters[i]);
	}
	if (source_options_apply(settings, &defaults, events, err) < 0)
		return -1;
	return refuse_harmful(events, err);
}

int chosen_events_select(struct settings *settings, const event_list *events, struct error *err)
{
	const string_list *shown = &settings->shown_events;
	auto_mem struct profile_event *named = xcalloc(events->size, sizeof(*named));
	auto_mem const char **names = xcalloc(events->size, sizeof(*names));
	/* The profile to come, as far as names go: a mistake is found before sampling. */
	const struct profile outline = { .events = named, .event_count = events->size };
	const struct profile_event *found[2];

	for (size_t i = 0; i < events->size; i++) {
		named[i].info.name = events->items[i].name;
		named[i].info.requested = names[i] = events->items[i].requested;
	}
	if (settings->report.ratio &&
	    report_find_ratio(&outline, settings->report.ratio, found, err) < 0)
		return -1;
	if (!settings->events.size || !shown->size)
		return 0;

	const char *name = shown->items[shown->size - 1];

	if (report_find_event(&outline, name, found, err) == 0) {
		settings->report.event = name;
		return 0;
	}

	auto_mem char *advice = suggest_advice(name, names, events->size);
	return error_usage(err, "--event '%s' is not among the events of -e: %s", name, advice);
}
