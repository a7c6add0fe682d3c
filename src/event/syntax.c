/* perf's event syntax. */
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/suggest.h"
#include "event/event.h"

static const struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
} named_events[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "off-cpu", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ "wall", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
};

struct modifiers {
	bool user, kernel, max_precise;
	unsigned precise_ip;
};

static int find_event(const char *name, const char *text, const struct named_event **ret,
		      struct error *err)
{
	const char *names[ARRAY_SIZE(named_events)];

	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		names[i] = named_events[i].name;
		if (!strcmp(name, names[i])) {
			*ret = &named_events[i];
			return 0;
		}
	}

	const char *nearest = suggest_nearest(name, names, ARRAY_SIZE(names));
	if (nearest)
		return error_usage(err, "unknown event '%s': did you mean '%s'?", name, nearest);
	return error_usage(err, "unknown event '%s': use cycles, cpu-clock or task-clock", text);
}

static int parse_modifiers(const char *letters, const char *text, struct modifiers *modifiers,
			   struct error *err)
{
	if (!*letters || letters[strspn(letters, "ukpP")])
		return error_usage(err,
				   "unsupported modifier in event '%s': after the colon, "
				   "combine u, k, P and up to three p",
				   text);

	modifiers->user = strchr(letters, 'u');
	modifiers->kernel = strchr(letters, 'k');
	modifiers->max_precise = strchr(letters, 'P');
	for (; *letters; letters++)
		modifiers->precise_ip += *letters == 'p';
	if (modifiers->precise_ip > MAX_PRECISE_IP)
		return error_usage(err, "too many p in event '%s': the most precise is :ppp", text);
	return 0;
}

static struct event make_event(const char *text, const struct named_event *named,
			       const struct modifiers *modifiers,
			       const struct event_defaults *defaults)
{
	struct event event = {
		.requested = xstrdup(text),
		.base_name = named->name,
		.max_precise = modifiers->max_precise && !defaults->counting,
		.counting = defaults->counting,
		.hook = strcmp(named->name, "off-cpu") ? HOOK_OVERFLOW : HOOK_SWITCH,
		.adds_blocked = !strcmp(named->name, "wall"),
		.call_graph = defaults->call_graph,
		.max_stack = defaults->max_stack,
		.timed = true,
		.drop_user = modifiers->kernel && !modifiers->user,
		.drop_kernel = modifiers->user && !modifiers->kernel,
	};

	event.kernel_stack = event.call_graph != CALL_GRAPH_NO && !event.drop_kernel;
	/*
	 * The program sees the period without PERF_SAMPLE_PERIOD, which would make a software event
	 * with a fixed period fire at every occurrence.
	 */
	event.attr = (struct perf_event_attr){
		.size = sizeof(event.attr),
		.type = named->type,
		.config = named->config,
		.freq = !defaults->period,
		.sample_period = defaults->period ?: defaults->frequency,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.exclude_user = event.drop_user,
		.exclude_kernel = event.drop_kernel,
		.exclude_hv = modifiers->user || modifiers->kernel,
	};
	if (event.counting) {
		event.attr.freq = event.attr.sample_period = 0;
		event_set_precision(&event, 0);
		return event;
	}
	event_set_precision(&event, event.max_precise ? MAX_PRECISE_IP : modifiers->precise_ip);
	return event;
}

static int add_event(event_list *events, const char *text, const struct event_defaults *defaults,
		     struct error *err)
{
	const char *colon = strchrnul(text, ':');
	auto_mem char *name = xstrndup(text, colon - text);
	const struct named_event *named;
	struct modifiers modifiers = { 0 };

	if (find_event(name, text, &named, err) < 0 ||
	    (*colon && parse_modifiers(colon + 1, text, &modifiers, err) < 0))
		return -1;
	if (events->size == MAX_EVENTS)
		return error_usage(err, "too many events: give at most %d", MAX_EVENTS);
	vector_push(events, make_event(text, named, &modifiers, defaults));
	return 0;
}

/* A comma between slashes or braces belongs to the event. */
static size_t event_length(const char *text)
{
	bool in_terms = false, in_group = false;
	size_t length = 0;

	for (; text[length] && (text[length] != ',' || in_terms || in_group); length++) {
		if (text[length] == '/')
			in_terms = !in_terms;
		else if (text[length] == '{' || text[length] == '}')
			in_group = text[length] == '{';
	}
	return length;
}

int event_list_parse(event_list *events, const char *text, const struct event_defaults *defaults,
		     struct error *err)
{
	const char *rest = text;

	do {
		rest += strspn(rest, " ");

		size_t length = event_length(rest);
		auto_mem char *one = xstrndup(rest, length);

		rest += length;
		while (length && one[length - 1] == ' ')
			one[--length] = '\0';
		if (!length)
			return error_usage(
				err, "an event is missing in '%s': write EVENT[,EVENT...]", text);
		if (add_event(events, one, defaults, err) < 0)
			return -1;
	} while (*rest++);
	return 0;
}
