/* What a side costs: seconds or counts for each run, or for each second of a span. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "diff/model.h"
#include "report/amounts.h"
#include "report/counts.h"

double diff_cost_of_weight(const struct diff *diff, const struct profile_event *event,
			   enum diff_side side)
{
	const struct profile_event_info *info = &event->info;
	/* Lost samples, and the time without a counter, cost something too. */
	double kept = event->reported ? (double)info->taken / event->reported : 1;
	double per = diff->recorded_ns[side] ? (double)diff->recorded_ns[side] / NS_PER_SECOND
					     : diff->runs[side];

	return kept * (info->running_ns ? counts_scale(info) : 1) / per;
}

bool diff_has_cost(const struct diff_event *event)
{
	return event->weights[BEFORE] &&
	       (same_event(&event->sides[BEFORE]->info.desc, &event->sides[AFTER]->info.desc) ||
		(event->sides[BEFORE]->info.desc.kind == EVENT_CPU_TIME &&
		 event->sides[AFTER]->info.desc.kind == EVENT_CPU_TIME));
}

static bool is_time(const struct diff *diff, const struct diff_event *event)
{
	return event->sides[AFTER]->info.desc.unit == UNIT_NANOSECONDS &&
	       diff->report.value == VALUE_PERIOD;
}

double diff_cost(const struct diff *diff, const struct diff_event *event, enum diff_side side,
		 uint64_t weight)
{
	return weight * event->costs[side] / (is_time(diff, event) ? NS_PER_SECOND : 1);
}

struct amount diff_cost_text(const struct diff *diff, const struct diff_event *event,
			     enum diff_side side, uint64_t weight)
{
	struct amounts amounts = { .seconds_each = is_time(diff, event) ? 1.0 / NS_PER_SECOND : 0,
				   .are_bytes = diff->report.value == VALUE_PERIOD &&
						!strcmp(event->sides[AFTER]->info.unit, "bytes") };
	struct amount text;

	if (!diff->recorded_ns[side] || !is_time(diff, event))
		return amount_text(&amounts, llround(fmin(weight * event->costs[side], 0x1p62)));
	snprintf(text.text, sizeof(text.text), "%.3f", diff_cost(diff, event, side, weight));
	return text;
}

const char *diff_cost_unit(const struct diff *diff, const struct diff_event *event)
{
	if (!diff->recorded_ns[BEFORE])
		return "per run";
	if (!is_time(diff, event))
		return "per second";
	return event->sides[AFTER]->info.desc.kind == EVENT_CPU_TIME ? "cores" : "threads";
}

char *diff_total_text(const struct diff *diff, const struct diff_event *event)
{
	const struct diff_measure *total = &event->total;
	auto_mem char *interval = event->has_intervals
					  ? xasprintf(" [%+.1f%%, %+.1f%%]", total->interval.low,
						      total->interval.high)
					  : xstrdup("");

	return xasprintf("%s to %s %s, %+.1f%%%s",
			 diff_cost_text(diff, event, BEFORE, total->weights[BEFORE]).text,
			 diff_cost_text(diff, event, AFTER, total->weights[AFTER]).text,
			 diff_cost_unit(diff, event), total->change, interval);
}
