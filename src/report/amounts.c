#include "report/amounts.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Cycles are spent while the CPU runs, so they share out the CPU time that the targets used. */
static bool tells_cpu_time(const struct profile *profile, const struct profile_event *event)
{
	const struct event_desc *desc = &event->info.desc;

	return desc->kind == EVENT_CPU_TIME ||
	       (profile->cpu_time.known &&
		(!strcmp(desc->base, "cycles") || !strcmp(desc->base, "cpu-cycles")));
}

static double cpu_ns_of(const struct profile *profile, const struct profile_event *event)
{
	const struct event_desc *desc = &event->info.desc;
	const struct profile_cpu_time *time = &profile->cpu_time;

	if (desc->kind == EVENT_CPU_TIME)
		return event->weight;
	if (!tells_cpu_time(profile, event))
		return 0;
	return (double)(desc->excludes & EXCLUDES_USER ? 0 : time->user_ns) +
	       (double)(desc->excludes & EXCLUDES_KERNEL ? 0 : time->system_ns);
}

struct amounts amounts_of(const struct profile *profile, const struct profile_event *event,
			  enum report_value value)
{
	bool are_samples = value == VALUE_SAMPLES && !event->info.counts_unknown;
	double whole = are_samples ? event->reported : event->weight;
	double cpu_seconds_each = whole ? cpu_ns_of(profile, event) / NS_PER_SECOND / whole : 0;

	if (are_samples)
		return (struct amounts){ "Samples", .cpu_seconds_each = cpu_seconds_each };
	if (cpu_seconds_each)
		return (struct amounts){ "CPU time", cpu_seconds_each,
					 .seconds_each = cpu_seconds_each };
	if (event->info.desc.unit == UNIT_NANOSECONDS)
		return (struct amounts){ "Time", .seconds_each = 1.0 / NS_PER_SECOND };
	if (!strcmp(event->info.unit, "bytes"))
		return (struct amounts){ "Size", .are_bytes = true };
	return (struct amounts){ .title = "Count" };
}

struct amount amount_text(const struct amounts *amounts, uint64_t weight)
{
	static const char *const times[] = { " ns", " us", " ms", " s", NULL };
	static const char *const sizes[] = { " B",   " KiB", " MiB", " GiB",
					     " TiB", " PiB", " EiB", NULL };
	static const char *const counts[] = { "", " K", " M", " G", " T", " P", " E", NULL };
	const char *const *first = amounts->seconds_each ? times
				   : amounts->are_bytes	 ? sizes
							 : counts;
	const char *const *unit = first;
	double step = amounts->are_bytes ? 1024 : 1000;
	double value =
		amounts->seconds_each ? weight * amounts->seconds_each * NS_PER_SECOND : weight;
	struct amount amount;

	for (; value >= step && unit[1]; unit++)
		value /= step;
	snprintf(amount.text, sizeof(amount.text), "%.*f%s",
		 unit == first || value >= 100 ? 0
		 : value >= 10		       ? 1
					       : 2,
		 value, *unit);
	return amount;
}

struct rate_unit rate_unit_of(const struct profile *profile, const struct profile_event *event,
			      enum report_value value)
{
	const struct profile_event_info *info = &event->info;
	bool by_samples = value == VALUE_SAMPLES;
	struct rate_unit unit = { .each = 1, .is_level = info->desc.kind == EVENT_HELD };

	if (!by_samples &&
	    (tells_cpu_time(profile, event) || info->desc.unit == UNIT_NANOSECONDS)) {
		unit.is_time = true;
		unit.each = amounts_of(profile, event, value).seconds_each;
		stpcpy(unit.name, tells_cpu_time(profile, event) ? "cores" : "threads");
		return unit;
	}
	snprintf(unit.name, sizeof(unit.name), "%s%s",
		 by_samples ? "samples"
		 : strcmp(info->unit, "count") != 0 && strlen(info->unit) < sizeof(unit.name) / 2
			 ? info->unit
		 : unit.is_level ? "objects"
				 : "events",
		 unit.is_level ? "" : " a second");
	return unit;
}

double rate_scale(const struct rate_unit *unit, uint64_t length_ns)
{
	return unit->is_level ? (double)length_ns / NS_PER_SECOND : unit->each;
}
