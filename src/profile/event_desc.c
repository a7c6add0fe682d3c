#include "profile/event_desc.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define MODIFIERS "ukhIGHpPSDWeb"
#define HIGHEST_PRECISION 3

const char *const event_kind_names[EVENT_KIND_COUNT] = {
	[EVENT_OCCURRENCES] = "occurrences",
	[EVENT_CPU_TIME] = "cpu-time",
	[EVENT_OFF_CPU_TIME] = "off-cpu-time",
	[EVENT_WALL_TIME] = "wall-time",
	[EVENT_HELD] = "held",
};

static const char *const unit_names[] = {
	[UNIT_COUNT] = "count",
	[UNIT_NANOSECONDS] = "nanoseconds",
	[UNIT_BYTES] = "bytes",
	[UNIT_OTHER] = "",
};

const char *event_unit_name(enum event_unit unit)
{
	return unit_names[unit];
}

enum event_unit event_unit_named(const char *name)
{
	enum event_unit unit = 0;

	while (unit < UNIT_OTHER && strcmp(name, unit_names[unit]))
		unit++;
	return unit;
}

static enum event_measure kind_of(const char *base)
{
	if (!strcasecmp(base, "cpu-clock") || !strcasecmp(base, "task-clock"))
		return EVENT_CPU_TIME;
	if (!strcasecmp(base, "off-cpu"))
		return EVENT_OFF_CPU_TIME;
	if (!strcasecmp(base, "live"))
		return EVENT_HELD;
	return strcasecmp(base, "wall") ? EVENT_OCCURRENCES : EVENT_WALL_TIME;
}

static enum event_unit unit_of(enum event_measure kind, const char *base)
{
	if (kind == EVENT_HELD || !strcasecmp(base, "alloc"))
		return UNIT_BYTES;
	return kind != EVENT_OCCURRENCES || !strcasecmp(base, "wakeup") ||
			       starts_with(base, "latency:")
		       ? UNIT_NANOSECONDS
		       : UNIT_COUNT;
}

static uint32_t exclusions_of(const char *modifiers)
{
	bool levels = strpbrk(modifiers, "ukh"), sides = strpbrk(modifiers, "GH");

	return (levels && !strchr(modifiers, 'u') ? EXCLUDES_USER : 0) |
	       (levels && !strchr(modifiers, 'k') ? EXCLUDES_KERNEL : 0) |
	       (strchr(modifiers, 'I') ? EXCLUDES_IDLE : 0) |
	       (sides && !strchr(modifiers, 'H') ? EXCLUDES_HOST : 0) |
	       (sides && !strchr(modifiers, 'G') ? EXCLUDES_GUEST : 0);
}

static uint32_t precision_of(const char *modifiers)
{
	uint32_t level = 0;

	for (; *modifiers && level < HIGHEST_PRECISION; modifiers++)
		level += *modifiers == 'P' ? HIGHEST_PRECISION : *modifiers == 'p';
	return MIN(level, HIGHEST_PRECISION);
}

static bool is_term(const char *term, const char *key)
{
	size_t length = strcspn(term, "=" BLANKS);

	return length == strlen(key) && !strncasecmp(term, key, length);
}

/* Such a term says how samples are taken, and nothing about what is counted. */
static bool is_about_sampling(const char *term)
{
	static const char *const keys[] = { "name",	  "period",  "freq",
					    "call-graph", "time",    "max-stack",
					    "stack-size", "inherit", "no-overwrite" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (is_term(term, keys[i]))
			return true;
	}
	return !*term;
}

static const char *end_of_term(const char *term, const char *end)
{
	for (bool quoted = false; term < end && (quoted || *term != ','); term++)
		quoted ^= *term == '\'';
	return term;
}

/* Returns the terms that choose the event. The caller frees them, and *label. */
static char *read_terms(const char *start, const char *end, char **label)
{
	char *kept = xcalloc(end - start + 1, 1), *out = kept;

	for (const char *stop; start < end; start = stop + 1) {
		stop = end_of_term(start, end);

		auto_mem char *term = text_trimmed_between(start, stop);

		if (is_term(term, "name") && strchr(term, '=')) {
			const char *value = strchr(term, '=') + 1;

			value += strspn(value, "'" BLANKS);
			free(*label);
			*label = xstrndup(value, strcspn(value, "'"));
		} else if (!is_about_sampling(term)) {
			out = stpcpy(out == kept ? out : stpcpy(out, ","), term);
		}
	}
	return kept;
}

/* A probe's place may have slashes of its own, and then its terms have none. */
static const char *start_of_terms(const char *event, const char *close)
{
	bool has_path = starts_with(event, "uprobe:") || starts_with(event, "usdt:") ||
			starts_with(event, "latency:");

	return has_path && close ? memrchr(event, '/', close - event) ?: close : strchr(event, '/');
}

struct event_desc event_desc_new(const char *event, const char *modifiers)
{
	const char *close = strrchr(event, '/'), *open = start_of_terms(event, close);
	bool has_terms = open != close && !close[1];
	char *head = has_terms ? text_trimmed_between(event, open) : xstrdup(event);
	char *label = xstrdup("");
	char *terms = has_terms ? read_terms(open + 1, close, &label) : xstrdup("");
	/* In "cpu/cycles/" the head is a PMU, and in "cycles/period=9/" it is the event. */
	struct event_desc desc = { .pmu = *terms ? head : terms,
				   .base = *terms ? terms : head,
				   .label = label,
				   .excludes = exclusions_of(modifiers),
				   .precision = precision_of(modifiers) };

	desc.kind = kind_of(desc.base);
	desc.unit = unit_of(desc.kind, desc.base);
	return desc;
}

/* Modifiers follow the last colon, or the slash that closes the terms. */
static const char *modifiers_of(const char *name)
{
	const char *end = name + strlen(name), *start = end;

	while (start > name && strchr(MODIFIERS, start[-1]))
		start--;
	if (start == name)
		return end;
	return start[-1] == ':' || (start[-1] == '/' && strchr(name, '/') < start - 1) ? start
										       : end;
}

static struct event_desc desc_of_spelling(const char *spelling)
{
	const char *modifiers = modifiers_of(spelling);
	auto_mem char *event =
		xstrndup(spelling, modifiers - spelling - (*modifiers && modifiers[-1] == ':'));

	return event_desc_new(event, modifiers);
}

struct event_desc event_desc_from_names(const char *name, const char *requested, bool replaced)
{
	auto_event_desc struct event_desc asked = desc_of_spelling(requested);

	/* Of an event with a label, only the request says what it is. */
	if (!replaced && *asked.label)
		return event_desc_copy(&asked);

	struct event_desc used = desc_of_spelling(name);

	used.precision = asked.precision;
	return used;
}

struct event_desc event_desc_copy(const struct event_desc *desc)
{
	struct event_desc copy = *desc;

	copy.pmu = xstrdup(desc->pmu);
	copy.base = xstrdup(desc->base);
	copy.label = xstrdup(desc->label);
	return copy;
}

void event_desc_deinit(struct event_desc *desc)
{
	free((char *)take(desc->pmu));
	free((char *)take(desc->base));
	free((char *)take(desc->label));
}

bool same_event(const struct event_desc *a, const struct event_desc *b)
{
	return a->excludes == b->excludes && !strcasecmp(a->base, b->base) &&
	       !strcmp(a->pmu, b->pmu) && !strcmp(a->label, b->label);
}
