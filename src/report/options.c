/* Defaults, and the values of the options that shape a report. */
#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "report/choices.h"
#include "report/report.h"

#define BLANKS " \t\r\n"

static const char *const sort_key_names[SORT_KEY_COUNT] = {
	[SORT_COMM] = "comm",	  [SORT_PID] = "pid", [SORT_TID] = "tid",	[SORT_DSO] = "dso",
	[SORT_SYMBOL] = "symbol", [SORT_CPU] = "cpu", [SORT_CGROUP] = "cgroup",
};

struct report_options report_options_default(void)
{
	return (struct report_options){
		.keys = { SORT_COMM, SORT_DSO, SORT_SYMBOL },
		.key_count = 3,
		.order = ORDER_TOTAL,
		.children = true,
		.value = VALUE_PERIOD,
		.inline_frames = true,
		.demangle = true,
	};
}

const char *sort_key_name(enum sort_key key)
{
	return sort_key_names[key];
}

static char *trimmed(const char *text)
{
	text += strspn(text, BLANKS);

	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	return xstrndup(text, length);
}

int report_choose(const char *text, const struct choices *choices, struct error *err)
{
	auto_mem char *word = trimmed(text);

	for (size_t i = 0; i < choices->count; i++) {
		if (!strcasecmp(word, choices->names[i]))
			return i;
	}
	for (const struct alias *alias = choices->aliases; alias && alias->name; alias++) {
		if (!strcasecmp(word, alias->name))
			return alias->value;
	}

	auto_mem char *advice = suggest_advice(word, choices->names, choices->count);
	return error_usage(err, "unknown %s '%.100s': %s", choices->what, word, advice);
}

int report_parse_sort(const char *text, struct report_options *options, struct error *err)
{
	static const struct alias aliases[] = {
		{ "sym", SORT_SYMBOL }, { "function", SORT_SYMBOL }, { "command", SORT_COMM },
		{ "tgid", SORT_PID },	{ "thread", SORT_TID },	     { NULL, 0 },
	};
	static const struct choices keys = { "sort key", sort_key_names, SORT_KEY_COUNT, aliases };
	struct report_options parsed = *options;
	auto_mem char *copy = xstrdup(text);
	bool seen[SORT_KEY_COUNT] = { false };
	char *rest = copy, *word;

	parsed.key_count = 0;
	while ((word = strtok_r(rest, "," BLANKS, &rest))) {
		int key = report_choose(word, &keys, err);

		if (key < 0)
			return -1;
		if (!seen[key])
			parsed.keys[parsed.key_count++] = key;
		seen[key] = true;
	}
	if (!parsed.key_count) {
		auto_mem char *advice = suggest_advice("", keys.names, keys.count);

		return error_usage(err, "no sort key was given: %s", advice);
	}
	*options = parsed;
	return 0;
}

int report_parse_order(const char *text, struct report_options *options, struct error *err)
{
	static const char *const names[] = { [ORDER_TOTAL] = "total", [ORDER_SELF] = "self" };
	static const struct alias aliases[] = { { "children", ORDER_TOTAL }, { NULL, 0 } };
	int order = report_choose(
		text, &(struct choices){ "order", names, ARRAY_SIZE(names), aliases }, err);

	if (order < 0)
		return -1;
	options->order = order;
	return 0;
}

int report_parse_value(const char *text, struct report_options *options, struct error *err)
{
	static const char *const names[] = {
		[VALUE_PERIOD] = "period", [VALUE_SAMPLES] = "samples"
	};
	int value = report_choose(
		text, &(struct choices){ "value", names, ARRAY_SIZE(names), NULL }, err);

	if (value < 0)
		return -1;
	options->value = value;
	return 0;
}

int report_parse_percent_limit(const char *text, struct report_options *options, struct error *err)
{
	auto_mem char *word = trimmed(text);
	char *end;
	double limit = strtod(word, &end);

	if (end == word || (*end && strcmp(end, "%")) || !(limit >= 0 && limit <= 100))
		return error_usage(
			err, "bad percent limit '%.100s': give a number from 0 to 100, such as 0.5",
			word);
	options->percent_limit = limit;
	return 0;
}

int report_find_event(const struct profile *profile, const char *name,
		      const struct profile_event **event, struct error *err)
{
	uint32_t count = profile->event_count;

	if (!count)
		return error_set(err, 0, "the profile holds no events");

	/* Real names come first, so they win over another event's requested one. */
	auto_mem const char **names = xcalloc(2 * (size_t)count, sizeof(*names));

	for (uint32_t i = 0; i < count; i++) {
		names[i] = profile->events[i].info.name;
		names[count + i] = profile->events[i].info.requested;
	}
	for (size_t i = 0; i < 2 * (size_t)count; i++) {
		if (!name || !strcmp(name, names[i])) {
			*event = &profile->events[i % count];
			return 0;
		}
	}
	for (size_t i = 0; i < 2 * (size_t)count; i++) {
		size_t length = strlen(name);

		if (!strncmp(name, names[i], length) && names[i][length] == ':') {
			*event = &profile->events[i % count];
			return 0;
		}
	}

	auto_mem char *advice = suggest_advice(name, names, count);
	return error_usage(err, "the profile has no event '%.100s': %s", name, advice);
}
