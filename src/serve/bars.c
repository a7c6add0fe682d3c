#include "serve/bars.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/labels.h"
#include "report/label_filter.h"

#define WANTED_BARS 400
#define MAX_KEYS 64
#define FILTERED_OUT UINT32_MAX

/* Round ones, so that bars stay as the view moves, and end where digests do. */
static uint64_t slot_length_ms(uint64_t extent_ms)
{
	static const uint64_t lengths[] = {
		100,   200,   500,    1000,   2000,   5000,    10000,
		30000, 60000, 120000, 300000, 600000, 1800000, 3600000
	};
	uint64_t length = 0;

	for (size_t i = 0; !length || length * WANTED_BARS < extent_ms; i++)
		length = i < ARRAY_SIZE(lengths) ? lengths[i] : 2 * length;
	return length;
}

void bars_init(struct bars *bars, struct span extent)
{
	uint64_t start = extent.start_ns / NS_PER_MS, end = MAX(extent.end_ns / NS_PER_MS, start);

	bars->slot_ms = slot_length_ms(end - start);
	bars->first_slot = start / bars->slot_ms;
	vector_resize(&bars->slots, end / bars->slot_ms - bars->first_slot + 1);
}

void bars_deinit(struct bars *bars)
{
	vector_for_each(bar, &bars->slots) {
		vector_deinit(&bar->parts);
		vector_deinit(&bar->peak_parts);
	}
	vector_for_each(group, &bars->groups)
		free(group->command);
	vector_for_each(event, &bars->events) {
		free(event->unit);
		free(event->rate_unit);
		vector_deinit(&event->spans);
	}
	vector_deinit(&bars->slots);
	vector_deinit(&bars->groups);
	vector_deinit(&bars->events);
	intern_deinit(&bars->values);
	intern_deinit(&bars->event_names);
	intern_deinit(&bars->keys);
}

size_t bars_bytes(const struct bars *bars)
{
	return intern_memory(&bars->values) +
	       bars->groups.capacity * (sizeof(struct bar_group) + sizeof(struct bar_part));
}

void spans_add(span_list *spans, struct span span)
{
	if (spans->size) {
		struct span *last = &spans->items[spans->size - 1];

		if (span.start_ns <= last->end_ns && span.end_ns >= last->start_ns) {
			last->start_ns = MIN(last->start_ns, span.start_ns);
			last->end_ns = MAX(last->end_ns, span.end_ns);
			return;
		}
	}
	vector_push(spans, span);
}

/* A window belongs where its middle is. */
static struct bar *extend_bar(struct bars *bars, uint64_t start, uint64_t end)
{
	uint64_t slot = MAX((start + end) / 2 / bars->slot_ms, bars->first_slot) - bars->first_slot;
	struct bar *bar = &bars->slots.items[MIN(slot, bars->slots.size - 1)];

	bar->start = bar->recorded ? MIN(bar->start, start) : start;
	bar->end = MAX(bar->end, end);
	bar->recorded += end - start;
	return bar;
}

void bars_add_unread(struct bars *bars, const struct piece *piece)
{
	struct bar *bar =
		extend_bar(bars, piece->span.start_ns / NS_PER_MS, piece->span.end_ns / NS_PER_MS);

	bar->samples += piece->samples;
	bar->lost += piece->lost;
	bar->weight += piece->weight;
}

static const char *default_key(const Digest__Activity *activity)
{
	size_t units = 0;

	for (size_t i = 0; i < activity->n_labels; i++)
		units += !strcmp(activity->labels[i]->key, LABEL_UNIT);
	return units > 1 ? LABEL_UNIT : LABEL_COMM;
}

static uint32_t group_of(struct bars *bars, const struct profile *labels, uint32_t set)
{
	char digits[LABEL_DIGITS];
	const char *value = label_value(labels, set, bars->key, digits);
	uint32_t id = intern_add_string(&bars->values, value);
	bool is_process = !strcmp(bars->key, LABEL_PID) && *value != '[';

	if (id == bars->groups.size)
		vector_push(
			&bars->groups,
			(struct bar_group){
				.command = is_process ? xstrdup(label_text(labels, set, LABEL_COMM))
						      : NULL });
	return id;
}

/* Returns each set's group, or FILTERED_OUT. */
static uint32_t *group_sets(struct bars *bars, const Digest__Activity *activity)
{
	auto_mem struct profile_label *labels = xcalloc(activity->n_labels, sizeof(*labels));
	auto_mem struct profile_label_set *sets = xcalloc(activity->n_sets, sizeof(*sets));
	uint32_t *groups = xcalloc(activity->n_sets, sizeof(*groups));
	/* As much of a profile as the filters look at. */
	struct profile profile = { .labels = labels, .label_sets = sets };

	for (size_t i = 0; i < activity->n_labels; i++) {
		labels[i].key = activity->labels[i]->key;
		labels[i].text = activity->labels[i]->value;
		if (bars->keys.count < MAX_KEYS)
			intern_add_string(&bars->keys, labels[i].key);
	}
	for (size_t i = 0; i < activity->n_sets; i++) {
		sets[i].labels = activity->sets[i]->labels;
		sets[i].count = activity->sets[i]->n_labels;
		groups[i] = label_filter_passes(&bars->filters, &profile, i)
				    ? group_of(bars, &profile, i)
				    : FILTERED_OUT;
	}
	return groups;
}

static bool is_in_span(const struct bars *bars, const Digest__Bar *window)
{
	return window->start_ms * NS_PER_MS < bars->span.end_ns &&
	       window->end_ms * NS_PER_MS > bars->span.start_ns;
}

/* Returns whether it is of the event that the bars show. */
static bool see_event(struct bars *bars, const Digest__Event *event, const Digest__Bar *window)
{
	uint32_t id = intern_add_string(&bars->event_names, event->name);

	if (id == bars->events.size)
		vector_push(&bars->events,
			    (struct seen_event){ .unit = xstrdup(event->unit),
						 .rate_unit = xstrdup(event->rate_unit) });
	if (strcmp(bars->events.items[id].rate_unit, event->rate_unit) != 0)
		return false;
	spans_add(&bars->events.items[id].spans,
		  (struct span){ window->start_ms * NS_PER_MS, window->end_ms * NS_PER_MS });
	if (!bars->has_event && (!bars->wanted_event || !strcmp(bars->wanted_event, event->name))) {
		bars->has_event = true;
		bars->event = id;
	}
	return bars->has_event && id == bars->event;
}

static void add_part(struct bars *bars, struct bar *bar, struct bar_part part, double seconds)
{
	struct bar_group *group = &bars->groups.items[part.group];
	size_t place = bar - bars->slots.items + 1;

	group->amount += part.amount;
	group->peak_rate = MAX(group->peak_rate, part.amount / seconds);
	if (group->bar != place) {
		vector_push(&bar->parts, (struct bar_part){ part.group, 0 });
		group->bar = place;
		group->part = bar->parts.size;
	}
	bar->parts.items[group->part - 1].amount += part.amount;
}

static void add_window(struct bars *bars, const Digest__Bar *window, const uint32_t *groups)
{
	struct bar *bar = extend_bar(bars, window->start_ms, window->end_ms);
	double seconds = (window->end_ms - window->start_ms) / 1e3, rate = 0;
	auto_vector part_list parts = { 0 };

	bar->samples += window->samples;
	bar->lost += window->lost;
	for (size_t i = 0; i < window->n_sets; i++) {
		struct bar_part part = { groups[window->sets[i]],
					 window->weights[i] * window->scale };

		if (part.group == FILTERED_OUT)
			continue;
		bar->weight += window->weights[i];
		rate += part.amount / seconds;
		add_part(bars, bar, part, seconds);
		vector_push(&parts, part);
	}
	if (rate > bar->peak_rate) {
		part_list lower = bar->peak_parts;

		bar->peak_rate = rate;
		bar->peak_start = window->start_ms;
		bar->peak_end = window->end_ms;
		bar->peak_parts = parts;
		parts = lower;
	}
}

void bars_add(struct bars *bars, const Digest__Activity *activity)
{
	bars->key = bars->key ?: default_key(activity);

	auto_mem uint32_t *groups = group_sets(bars, activity);

	for (size_t i = 0; i < activity->n_bars; i++) {
		const Digest__Bar *window = activity->bars[i];

		if (is_in_span(bars, window) &&
		    see_event(bars, activity->events[window->event], window))
			add_window(bars, window, groups);
	}
}
