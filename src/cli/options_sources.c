#include "cli/options_sources.h"

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"
#include "source/preload.h"

int option_set_filter(struct settings *settings, const char *value, struct error *err)
{
	size_t count = settings->events.size;

	if (!count || count > MAX_EVENTS)
		return error_usage(err,
				   "--filter is for the events before it: put it after their -e");
	if (take_leaving(settings->filters[count - 1], value))
		return error_usage(err, "one -e takes one --filter: join the two with &&");
	return 0;
}

int option_set_heap(struct settings *settings, const char *value, struct error *err)
{
	uint64_t *interval = &settings->recorder.sources.heap_interval;

	settings->heap = true;
	if (value && (!parse_size(value, interval) || !*interval || *interval > MOST_HEAP_INTERVAL))
		return error_usage(err,
				   "bad size '%s': --heap takes the bytes between samples, from 1 "
				   "to 1G, as in --heap=64K",
				   value);
	return 0;
}

int option_add_latency(struct settings *settings, const char *value, struct error *err)
{
	if (settings->latency_count == MAX_EVENTS)
		return error_usage(err, "too many events: give at most %d", MAX_EVENTS);
	settings->latencies[settings->latency_count++] = value;
	return 0;
}

int option_set_min_latency(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_duration(value, &settings->recorder.sources.min_latency_ns))
		return error_usage(err, "bad time '%s': --min-latency takes one such as 10ms",
				   value);
	return 0;
}

bool source_options_add_events(const struct settings *settings)
{
	return settings->heap || settings->wakers || settings->latency_count;
}

static size_t count_of(const event_list *events, enum event_source source)
{
	size_t count = 0;

	vector_for_each(event, events)
		count += event->source == source;
	return count;
}

static bool has_blocked_time(const event_list *events)
{
	vector_for_each(event, events) {
		if (event->hook == HOOK_SWITCH || event->adds_blocked)
			return true;
	}
	return false;
}

static int add_events(const struct settings *settings, const struct event_defaults *defaults,
		      event_list *events, struct error *err)
{
	/* With -e alloc or -e live, --heap only gives the interval. */
	if (settings->heap && !count_of(events, SOURCE_ALLOC) && !count_of(events, SOURCE_LIVE) &&
	    event_list_parse(events, "alloc,live", defaults, err) < 0)
		return -1;
	for (size_t i = 0; i < settings->latency_count; i++) {
		auto_mem char *text = xasprintf("latency:%s", settings->latencies[i]);

		if (event_list_parse(events, text, defaults, err) < 0)
			return -1;
	}
	if ((settings->wakers || count_of(events, SOURCE_WAKEUP)) && !has_blocked_time(events) &&
	    event_list_parse(events, "off-cpu", defaults, err) < 0)
		return -1;
	return settings->wakers && !count_of(events, SOURCE_WAKEUP)
		       ? event_list_parse(events, "wakeup", defaults, err)
		       : 0;
}

/* Several keep their places in their names. */
static void name_only_latency(event_list *events)
{
	vector_for_each(event, events) {
		if (event->source == SOURCE_LATENCY && !event->label &&
		    count_of(events, SOURCE_LATENCY) == 1) {
			event->label = xstrdup("latency");
			event_set_precision(event, 0);
		}
	}
}

static bool sorts_by_data(const struct report_options *report)
{
	for (unsigned int i = 0; i < report->key_count; i++) {
		const char *label = sort_key_open_label(report, report->keys[i]);

		if (label && !strcmp(label, LABEL_DATA))
			return true;
	}
	return false;
}

int source_options_apply(struct settings *settings, const struct event_defaults *defaults,
			 event_list *events, struct error *err)
{
	struct source_options *options = &settings->recorder.sources;
	struct target_options *targets = &settings->targets;

	if (add_events(settings, defaults, events, err) < 0)
		return -1;
	if (options->min_latency_ns && !count_of(events, SOURCE_LATENCY))
		return error_usage(err,
				   "--min-latency chooses among timed calls: give --latency too");
	name_only_latency(events);
	options->data |= sorts_by_data(&settings->report);
	options->heap_interval = options->heap_interval ?: DEFAULT_HEAP_INTERVAL;
	if ((count_of(events, SOURCE_ALLOC) || count_of(events, SOURCE_LIVE)) &&
	    !options->without_preload && target_options_sample_command(targets) &&
	    preload_for_command(targets, options->heap_interval, options->preloaded))
		targets->preload = options->preloaded;
	return 0;
}
