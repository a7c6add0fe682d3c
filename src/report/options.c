/* Defaults, and the values of the options that shape a report. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/choices.h"
#include "report/report.h"
#include "report/selection.h"

/* No key of its own: the symbol, ordered by total. */
#define SORT_INCLUSIVE (SORT_LABEL + 1)
#define LABEL_PREFIX "label:"
#define DEFAULT_GRAPH_PERCENT 0.5
#define LONGEST_QUANTUM_NS (7 * 86400 * NS_PER_SECOND)

static const char *const sort_key_names[] = {
	[SORT_COMM] = "comm",
	[SORT_PID] = "pid",
	[SORT_TID] = "tid",
	[SORT_DSO] = "dso",
	[SORT_SYMBOL] = "symbol",
	[SORT_CPU] = "cpu",
	[SORT_CGROUP] = "cgroup",
	[SORT_UNIT] = "unit",
	[SORT_CONTAINER] = "container",
	[SORT_PARENT] = "parent",
	[SORT_SRCLINE] = "srcline",
	[SORT_LANGUAGE] = "language",
	[SORT_TIME] = "time",
	[SORT_CMDLINE] = "cmdline",
	[SORT_CALLER] = "caller",
	[SORT_WAIT] = LABEL_WAIT,
	[SORT_LOCK] = LABEL_LOCK,
	[SORT_DATA] = LABEL_DATA,
	[SORT_LABEL] = (LABEL_PREFIX "KEY"),
	[SORT_INCLUSIVE] = "inclusive",
};

struct report_options report_options_default(void)
{
	return (struct report_options){
		.keys = { SORT_COMM, SORT_DSO, SORT_SYMBOL },
		.key_count = 3,
		.order = ORDER_TOTAL,
		.graph.min_percent = DEFAULT_GRAPH_PERCENT,
		.children = true,
		.value = VALUE_PERIOD,
		.max_sum_bytes = DEFAULT_SUM_BYTES,
		.inline_frames = true,
		.demangle = true,
	};
}

const char *sort_key_name(const struct report_options *options, enum sort_key key)
{
	return key < SORT_LABEL ? sort_key_names[key] : options->label_keys[key - SORT_LABEL];
}

const char *sort_key_open_label(const struct report_options *options, enum sort_key key)
{
	if (key >= SORT_WAIT && key <= SORT_DATA)
		return sort_key_names[key];
	return key < SORT_LABEL ? NULL : sort_key_name(options, key) + strlen(LABEL_PREFIX);
}

const struct label_column *sort_key_label(enum sort_key key)
{
	static const struct label_column columns[SORT_KEY_COUNT] = {
		[SORT_COMM] = { .label = LABEL_COMM },
		[SORT_PID] = { LABEL_PID, .is_id = true },
		[SORT_TID] = { LABEL_TID, .is_id = true },
		[SORT_CPU] = { LABEL_CPU, .is_id = true },
		[SORT_TIME] = { .label = LABEL_TIME },
		[SORT_CMDLINE] = { .label = LABEL_CMDLINE },
		[SORT_CGROUP] = { .label = LABEL_CGROUP },
		[SORT_UNIT] = { LABEL_UNIT, .follows_cgroup = true },
		[SORT_CONTAINER] = { LABEL_CONTAINER, .follows_cgroup = true },
	};

	return columns[key].label ? &columns[key] : NULL;
}

bool report_has_key(const struct report_options *options, enum sort_key key)
{
	for (unsigned int i = 0; i < options->key_count; i++) {
		if (options->keys[i] == key)
			return true;
	}
	return false;
}

bool report_needs_lines(const struct report_options *options)
{
	return options->inline_frames || report_has_key(options, SORT_SRCLINE);
}

static void add_key(struct report_options *options, enum sort_key key)
{
	if (!report_has_key(options, key))
		options->keys[options->key_count++] = key;
}

int report_choose(const char *text, const struct choices *choices, struct error *err)
{
	auto_mem char *word = text_trimmed(text);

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

static int add_label_key(struct report_options *options, const char *label, struct error *err)
{
	auto_mem char *printable = text_printable(label);

	if (!*label || strlen(label) >= LABEL_KEY_SIZE - strlen(LABEL_PREFIX) ||
	    strcmp(label, printable))
		return error_usage(
			err,
			"'" LABEL_PREFIX
			"%.100s' names no label: write its key after the colon, as in -s label:tenant",
			label);
	for (enum sort_key key = SORT_LABEL; key < SORT_KEY_COUNT; key++) {
		if (report_has_key(options, key) &&
		    strcmp(sort_key_open_label(options, key), label))
			continue;
		stpcpy(stpcpy(options->label_keys[key - SORT_LABEL], LABEL_PREFIX), label);
		add_key(options, key);
		return 0;
	}
	return error_usage(err, "-s takes at most %d labels: choose among the others with --label",
			   MAX_LABEL_SORT_KEYS);
}

int report_parse_sort(const char *text, struct report_options *options, struct error *err)
{
	static const struct alias aliases[] = {
		{ "sym", SORT_SYMBOL }, { "function", SORT_SYMBOL }, { "command", SORT_COMM },
		{ "tgid", SORT_PID },	{ "thread", SORT_TID },	     { NULL, 0 },
	};
	static const struct choices keys = { "sort key", sort_key_names, ARRAY_SIZE(sort_key_names),
					     aliases };
	struct report_options parsed = *options;
	auto_mem char *copy = xstrdup(text);
	char *rest = copy, *word;

	parsed.key_count = 0;
	while ((word = strtok_r(rest, "," BLANKS, &rest))) {
		if (!strncasecmp(word, LABEL_PREFIX, strlen(LABEL_PREFIX))) {
			if (add_label_key(&parsed, word + strlen(LABEL_PREFIX), err) < 0)
				return -1;
			continue;
		}

		int key = report_choose(word, &keys, err);

		if (key < 0)
			return -1;
		if (key == SORT_INCLUSIVE) {
			key = SORT_SYMBOL;
			parsed.order = ORDER_TOTAL;
			parsed.children = true;
		}
		add_key(&parsed, key);
	}
	if (!parsed.key_count) {
		auto_mem char *advice = suggest_advice("", keys.names, keys.count);

		return error_usage(err, "no sort key was given: %s", advice);
	}
	if (parsed.parent)
		add_key(&parsed, SORT_PARENT);
	parsed.keys_chosen = true;
	*options = parsed;
	return 0;
}

int report_parse_parent(const char *text, struct report_options *options, struct error *err)
{
	if (selection_check_pattern("--parent", text, err) < 0)
		return -1;
	options->parent = text;
	add_key(options, SORT_PARENT);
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

int report_parse_percentage(const char *text, struct report_options *options, struct error *err)
{
	static const char *const names[] = { [false] = "absolute", [true] = "relative" };
	int relative = report_choose(
		text, &(struct choices){ "kind of percentage", names, ARRAY_SIZE(names), NULL },
		err);

	if (relative < 0)
		return -1;
	options->filters.relative = relative;
	return 0;
}

int report_parse_quantum(const char *text, uint64_t *quantum_ns, struct error *err)
{
	auto_mem char *word = text_trimmed(text);

	if (!parse_duration(word, quantum_ns) || *quantum_ns < NS_PER_MS ||
	    *quantum_ns > LONGEST_QUANTUM_NS)
		return error_usage(
			err, "bad time '%.100s': --time-quantum takes 1ms to 7d, such as 10ms",
			word);
	return 0;
}

static int parse_percent(const char *text, double *percent, struct error *err)
{
	auto_mem char *word = text_trimmed(text);
	char *end;
	double limit = strtod(word, &end);

	if (end == word || (*end && strcmp(end, "%")) || !(limit >= 0 && limit <= 100))
		return error_usage(
			err, "bad percent limit '%.100s': give a number from 0 to 100, such as 0.5",
			word);
	*percent = limit;
	return 0;
}

int report_parse_percent_limit(const char *text, struct report_options *options, struct error *err)
{
	return parse_percent(text, &options->percent_limit, err);
}

/* As in perf, the parts may come in any order. */
int report_parse_graph(const char *text, struct report_options *options, struct error *err)
{
	enum {
		CALLER = GRAPH_FRACTAL + 1,
		CALLEE
	};
	static const char *const names[] = {
		[GRAPH_NONE] = "none",	     [GRAPH_GRAPH] = "graph", [GRAPH_FLAT] = "flat",
		[GRAPH_FRACTAL] = "fractal", [CALLER] = "caller",     [CALLEE] = "callee",
	};
	static const struct choices words = { "part of --graph", names, ARRAY_SIZE(names), NULL };
	struct graph_options graph = { GRAPH_GRAPH, GRAPH_ORDER_DEFAULT, DEFAULT_GRAPH_PERCENT };
	auto_mem char *copy = xstrdup(text);
	bool has_percent = false;
	char *rest = copy, *word;

	while ((word = strtok_r(rest, "," BLANKS, &rest))) {
		if (strchr("0123456789.+-", *word)) {
			if (take_leaving(has_percent, true))
				return error_usage(
					err,
					"--graph takes one number, the least percentage to show: leave out '%.100s'",
					word);
			if (parse_percent(word, &graph.min_percent, err) < 0)
				return -1;
			continue;
		}

		int choice = report_choose(word, &words, err);

		if (choice < 0)
			return -1;
		if (choice < CALLER)
			graph.kind = choice;
		else
			graph.order = choice == CALLER ? GRAPH_ORDER_CALLER : GRAPH_ORDER_CALLEE;
	}
	options->graph = graph;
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

		if (!strncmp(name, names[i], length) &&
		    (names[i][length] == ':' || names[i][length] == '/')) {
			*event = &profile->events[i % count];
			return 0;
		}
	}

	auto_mem char *advice = suggest_advice(name, names, count);
	return error_usage(err, "the profile has no event '%.100s': %s", name, advice);
}

int report_find_ratio(const struct profile *profile, const char *text,
		      const struct profile_event *pair[2], struct error *err)
{
	struct error cause;

	error_fill(&cause, 0, true, "give two events with a slash between them");
	/* Names may hold slashes too, so each is tried. */
	for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
		auto_mem char *left = xstrndup(text, slash - text);
		auto_mem char *above = text_trimmed(left);
		auto_mem char *below = text_trimmed(slash + 1);

		if (*above && *below && !report_find_event(profile, above, &pair[0], &cause) &&
		    !report_find_event(profile, below, &pair[1], &cause))
			return 0;
	}
	return error_usage(err, "--ratio '%.200s': %s", text, cause.message);
}
