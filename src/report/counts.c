#include "report/counts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/json_values.h"

#define COUNT_WIDTH 18
#define MOST_NAME_WIDTH 80
#define LEAST_NAME_WIDTH 24

/* A figure that is derived from a count. */
struct metric {
	double value;	  /* NAN if there is none */
	const char *unit; /* as perf stat words it */
};

static const struct {
	const char *event, *per, *unit;
	double factor;
} quotients[] = {
	{ "instructions", "cycles", "insn per cycle", 1 },
	{ "branch-misses", "branches", "% of all branches", 100 },
	{ "cache-misses", "cache-references", "% of all cache refs", 100 },
	{ "stalled-cycles-frontend", "cycles", "% frontend cycles idle", 100 },
	{ "stalled-cycles-backend", "cycles", "% backend cycles idle", 100 },
	{ "L1-dcache-load-misses", "L1-dcache-loads", "% of all L1-dcache accesses", 100 },
	{ "L1-icache-load-misses", "L1-icache-loads", "% of all L1-icache accesses", 100 },
	{ "LLC-load-misses", "LLC-loads", "% of all LL-cache accesses", 100 },
	{ "dTLB-load-misses", "dTLB-loads", "% of all dTLB cache accesses", 100 },
	{ "iTLB-load-misses", "iTLB-loads", "% of all iTLB cache accesses", 100 },
};

static const char *usual_name(const char *base)
{
	if (!strcasecmp(base, "cpu-cycles"))
		return "cycles";
	return strcasecmp(base, "branch-instructions") ? base : "branches";
}

static bool is_named(const struct event_desc *desc, const char *base)
{
	return !strcasecmp(usual_name(desc->base), base);
}

static bool was_counted(const struct profile_event_info *info)
{
	return info->running_ns || info->count;
}

static bool is_multiplexed(const struct profile_event_info *info)
{
	return info->running_ns && info->running_ns < info->enabled_ns;
}

double counts_scale(const struct profile_event_info *info)
{
	return is_multiplexed(info) ? (double)info->enabled_ns / info->running_ns : 1;
}

static uint64_t scaled_count(const struct profile_event_info *info)
{
	if (!is_multiplexed(info))
		return info->count;

	unsigned __int128 scaled =
		(unsigned __int128)info->count * info->enabled_ns / info->running_ns;
	return MIN(scaled, UINT64_MAX);
}

static double quotient(double above, double below)
{
	return below > 0 ? above / below : NAN;
}

/* 0 if there is none: two counts compare only on one PMU and in the same modes. */
static uint64_t partner_count(const struct profile *profile, const struct event_desc *of,
			      const char *base)
{
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct event_desc *other = &profile->events[i].info.desc;

		if (is_named(other, base) && !strcmp(other->pmu, of->pmu) &&
		    other->excludes == of->excludes)
			return scaled_count(&profile->events[i].info);
	}
	return 0;
}

/* What rates are taken over: a clock's count, as in perf stat, or else user and system time. */
static uint64_t cpu_ns(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (profile->events[i].info.desc.kind == EVENT_CPU_TIME &&
		    was_counted(&profile->events[i].info))
			return scaled_count(&profile->events[i].info);
	}
	return profile->cpu_time.known ? profile->cpu_time.user_ns + profile->cpu_time.system_ns
				       : 0;
}

static struct metric derive(const struct profile *profile, const struct profile_event_info *info)
{
	const struct event_desc *desc = &info->desc;
	double count = scaled_count(info);

	if (!was_counted(info) || info->scale)
		return (struct metric){ NAN, "" };
	if (desc->kind == EVENT_CPU_TIME)
		return (struct metric){ quotient(count, profile->duration_ns), "CPUs utilized" };
	if (info->desc.unit == UNIT_NANOSECONDS)
		return (struct metric){ NAN, "" };
	if (is_named(desc, "cycles"))
		return (struct metric){ quotient(count, cpu_ns(profile)), "GHz" };
	for (size_t i = 0; i < ARRAY_SIZE(quotients); i++) {
		uint64_t per = is_named(desc, quotients[i].event)
				       ? partner_count(profile, desc, quotients[i].per)
				       : 0;

		if (per)
			return (struct metric){ quotients[i].factor * count / per,
						quotients[i].unit };
	}
	return (struct metric){ quotient(count * NS_PER_SECOND, cpu_ns(profile)), "/sec" };
}

/* With commas whatever the locale, so that a profile always prints the same. */
static char *grouped(uint64_t number)
{
	char digits[24], text[32], *end = text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, number);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return xstrndup(text, end - text);
}

static void print_in_unit(const struct profile_event_info *info, FILE *out)
{
	auto_mem char *unit = text_printable(info->desc.unit != UNIT_COUNT ? info->unit : "");

	fprintf(out, "%*.2f %-4s ", COUNT_WIDTH, info->scale * scaled_count(info), unit);
}

static void print_count(const struct profile_event_info *info, FILE *out)
{
	uint64_t count = scaled_count(info);
	bool is_time = info->desc.unit == UNIT_NANOSECONDS;
	auto_mem char *whole = grouped(is_time ? count / NS_PER_MS : count);

	if (!was_counted(info))
		fprintf(out, "%*s      ", COUNT_WIDTH,
			info->unsupported ? "<not supported>" : "<not counted>");
	else if (info->scale)
		print_in_unit(info, out);
	else if (is_time)
		fprintf(out, "%*s.%02llu msec ", COUNT_WIDTH - 3, whole, count % NS_PER_MS / 10000);
	else
		fprintf(out, "%*s      ", COUNT_WIDTH, whole);
}

static void print_metric(struct metric metric, FILE *out)
{
	static const char *const multiples[] = { "", "K", "M", "G" };
	size_t multiple = 0;

	for (; *metric.unit == '/' && metric.value >= 1000 && multiple < 3; multiple++)
		metric.value /= 1000;
	fprintf(out, " # %8.3f %s%s", metric.value, multiples[multiple], metric.unit);
}

static int name_width(const struct profile *profile)
{
	size_t width = LEAST_NAME_WIDTH;

	for (uint32_t i = 0; i < profile->event_count; i++)
		width = MAX(width, strnlen(profile->events[i].info.name, MOST_NAME_WIDTH));
	return width;
}

static void print_event(const struct profile *profile, const struct profile_event_info *info,
			FILE *out)
{
	auto_mem char *name = text_printable(info->name);
	struct metric metric = derive(profile, info);

	print_count(info, out);
	fprintf(out, "%-*s", isnan(metric.value) ? 0 : name_width(profile), name);
	if (!isnan(metric.value))
		print_metric(metric, out);
	if (is_multiplexed(info))
		fprintf(out, "  (scaled from %.2f%%)", 100.0 * info->running_ns / info->enabled_ns);
	fputc('\n', out);
}

static void print_time(const char *prefix, uint64_t ns, const char *what, FILE *out)
{
	fprintf(out, "%s%*llu.%09llu seconds %s\n", prefix, COUNT_WIDTH - 10, ns / NS_PER_SECOND,
		ns % NS_PER_SECOND, what);
}

void counts_print(const struct profile *profile, const char *prefix, FILE *out)
{
	fprintf(out, "%s Performance counter stats:\n%s\n", prefix, prefix);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		fputs(prefix, out);
		print_event(profile, &profile->events[i].info, out);
	}
	if (profile->duration_ns) {
		fprintf(out, "%s\n", prefix);
		print_time(prefix, profile->duration_ns, "time elapsed", out);
	}
	if (profile->cpu_time.known) {
		print_time(prefix, profile->cpu_time.user_ns, "user", out);
		print_time(prefix, profile->cpu_time.system_ns, "sys", out);
	}
}

static json_t *event_json(const struct profile *profile, const struct profile_event_info *info)
{
	struct metric metric = derive(profile, info);
	json_t *object = must_have(json_object());

	json_put(object, "name", json_string(info->name));
	json_put(object, "requested", json_string(info->requested));
	json_put(object, "unit", json_string(info->unit));
	if (info->scale)
		json_put(object, "scale", json_real_or_null(info->scale));
	json_put(object, "supported", json_boolean(!info->unsupported));
	json_put(object, "count", json_count_if(was_counted(info), info->count));
	json_put(object, "scaled", json_count_if(was_counted(info), scaled_count(info)));
	json_put(object, "multiplexed", json_boolean(is_multiplexed(info)));
	json_put(object, "enabled_ns", json_count(info->enabled_ns));
	json_put(object, "running_ns", json_count(info->running_ns));
	json_put(object, "metric", json_real_or_null(metric.value));
	json_put(object, "metric_unit",
		 isnan(metric.value) ? json_null() : json_string(metric.unit));
	return object;
}

json_t *counts_json(const struct profile *profile)
{
	const struct profile_cpu_time *time = &profile->cpu_time;
	json_t *object = must_have(json_object()), *events = must_have(json_array());

	for (uint32_t i = 0; i < profile->event_count; i++)
		json_array_append_new(events, event_json(profile, &profile->events[i].info));
	json_put(object, "events", events);
	json_put(object, "elapsed_ns", json_count(profile->duration_ns));
	json_put(object, "user_ns", json_count_if(time->known, time->user_ns));
	json_put(object, "system_ns", json_count_if(time->known, time->system_ns));
	json_put(object, "cpus_utilized",
		 json_real_or_null(cpu_ns(profile) ? quotient(cpu_ns(profile), profile->duration_ns)
						   : NAN));
	return object;
}
