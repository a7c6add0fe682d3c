/* perf's event syntax: lists and groups, and the order in which one event's settings apply. */
#include <string.h>

#include "base/alloc.h"
#include "event/placement.h"
#include "event/qualifiers.h"
#include "event/resolve.h"

/* Sixteen events with every term spelled out take a tenth of this. */
#define LONGEST_TEXT 32768

struct event_parser {
	struct catalog *catalog;
	const struct event_defaults *defaults;
	event_list *events;
	const char *text, *cursor;
	struct error *err;
};

struct group {
	const char *modifiers;
	size_t leader; /* its index among the events */
};

static void apply_defaults(struct event *event, const struct event_defaults *defaults)
{
	struct perf_event_attr *attr = &event->attr;

	event->counting = defaults->counting;
	event->call_graph = defaults->call_graph;
	event->max_stack = defaults->max_stack;
	event->timed = true;
	/*
	 * The program sees the period without PERF_SAMPLE_PERIOD, which would make a software event
	 * with a fixed period fire at every occurrence. So sample_type stays empty.
	 */
	attr->size = sizeof(*attr);
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->disabled = true;
	if (!attr->sample_period || defaults->period || defaults->frequency_given) {
		attr->freq = !defaults->period;
		attr->sample_period = defaults->period ?: defaults->frequency;
	}
}

/* A group's D and e are for its leader alone. */
static char *modifiers_from_group(const struct event_parser *parser, const struct group *group)
{
	if (!group)
		return xstrdup("");

	char *letters = xstrdup(group->modifiers), *end = letters;

	for (const char *letter = letters; *letter; letter++) {
		if (parser->events->size == group->leader || !strchr("De", *letter))
			*end++ = *letter;
	}
	*end = '\0';
	return letters;
}

static int check_role(const struct event_parser *parser, const struct event *event)
{
	if (event->follows_leader && (event->attr.pinned || event->attr.exclusive))
		return error_usage(parser->err,
				   "only a group's leader takes the modifiers D and e: "
				   "move them from '%s' to after the brace",
				   event->requested);
	if (event->uncore && !event->counting)
		return error_usage(parser->err,
				   "'%s' counts for a whole package or device and "
				   "cannot be sampled: use 'bpfprof stat'",
				   event->requested);
	if (event->counting && (!event_has_counter(event) || event->adds_blocked))
		return error_usage(parser->err,
				   "'%s' has no counter: sample it with "
				   "'bpfprof record'",
				   event->requested);
	if (parser->events->size == MAX_EVENTS)
		return error_usage(parser->err, "too many events: give at most %d", MAX_EVENTS);
	return 0;
}

static int complete(const struct event_parser *parser, struct event *event,
		    const struct spelling *spelling, const char *own, const struct group *group)
{
	auto_mem char *shared = modifiers_from_group(parser, group);
	auto_mem char *letters = xasprintf("%s%s", own, shared);

	event->requested = *shared || event->attr.type == PERF_TYPE_TRACEPOINT
				   ? event_spell(event->base_name, letters)
				   : xstrdup(spelling->text);
	event->desc = event_desc_new(event->base_name, letters);
	event->grouped = group;
	event->follows_leader = group && parser->events->size != group->leader;
	apply_defaults(event, parser->defaults);
	if (terms_apply(event, &spelling->terms, event->requested, parser->err) < 0 ||
	    modifiers_apply(event, letters, event->requested, parser->err) < 0)
		return -1;
	if (event->counting) {
		event->attr.freq = false;
		event->attr.sample_period = 0;
		event->call_graph = CALL_GRAPH_NO;
	}
	event->kernel_stack = event->call_graph != CALL_GRAPH_NO && !event->drop_kernel;
	event->never_precise = parser->catalog->ignores_precise && event_is_hardware(event);
	if (!event_has_counter(event))
		event_set_precision(event, 0);
	place_on_ibs(event, parser->catalog);
	return check_role(parser, event);
}

static int parse_event(struct event_parser *parser, const struct group *group)
{
	auto_spelling struct spelling spelling = { 0 };
	auto_resolution struct resolution found = { 0 };
	auto_vector term_list fields = { 0 };

	if (spelling_read(&parser->cursor, &spelling, parser->err) < 0)
		return -1;
	if (!*spelling.head)
		return error_usage(parser->err,
				   "an event is missing in '%s': write EVENT[,EVENT...]",
				   parser->text);

	const char *tail = spelling.tail ?: "";

	if (*tail) {
		tail += *tail == ':';
		if (modifiers_check(tail, spelling.text, parser->err) < 0)
			return -1;
	}
	vector_for_each(term, &spelling.terms) {
		if (!term_is_qualifier(term))
			vector_push(&fields, *term);
	}
	if (resolve(parser->catalog, &spelling, &fields, &found, parser->err) < 0)
		return -1;

	auto_mem char *letters = xasprintf("%s%s", found.modifiers, tail);

	vector_for_each(event, &found.events) {
		if (complete(parser, event, &spelling, letters, group) < 0)
			return -1;
		vector_push(parser->events, take_leaving(*event, (struct event){ 0 }));
	}
	return 0;
}

static int bad_braces(const struct event_parser *parser)
{
	return error_usage(parser->err,
			   "misplaced or missing brace in '%s': write a group as "
			   "{EVENT,EVENT}[:MODIFIERS]",
			   parser->text);
}

/* The modifiers come last but apply to every member, so look ahead for them. */
static int find_closing_brace(const struct event_parser *parser, const char **ret)
{
	const char *cursor = parser->cursor;

	do {
		auto_spelling struct spelling member = { 0 };

		cursor++;
		if (spelling_read(&cursor, &member, parser->err) < 0)
			return -1;
	} while (*cursor == ',');
	*ret = cursor;
	return *cursor == '}' ? 0 : bad_braces(parser);
}

static int parse_group(struct event_parser *parser)
{
	const char *closing;

	if (find_closing_brace(parser, &closing) < 0)
		return -1;

	bool has_modifiers = closing[1] == ':';
	const char *after = closing + 1 + has_modifiers;
	auto_mem char *letters = xstrndup(after, has_modifiers ? strcspn(after, "," BLANKS) : 0);
	const struct group group = { letters, parser->events->size };

	if (has_modifiers && modifiers_check(letters, parser->text, parser->err) < 0)
		return -1;
	while (parser->cursor != closing) {
		parser->cursor++;
		if (parse_event(parser, &group) < 0)
			return -1;
	}
	after += strlen(letters);
	parser->cursor = after + strspn(after, BLANKS);
	return 0;
}

int event_list_parse_for(struct catalog *catalog, event_list *events, const char *text,
			 const struct event_defaults *defaults, struct error *err)
{
	struct event_parser parser = { catalog, defaults, events, text, text, err };

	if (strlen(text) > LONGEST_TEXT)
		return error_usage(err, "the events are too long: give at most %d bytes to one -e",
				   LONGEST_TEXT);
	do {
		/* A word before the brace names the group, and nothing shows that name. */
		const char *stop = parser.cursor + strcspn(parser.cursor, "{,/:");

		if (*stop == '{')
			parser.cursor = stop;
		if ((*stop == '{' ? parse_group(&parser) : parse_event(&parser, NULL)) < 0)
			return -1;
		if (*parser.cursor && *parser.cursor != ',')
			return bad_braces(&parser);
	} while (*parser.cursor++);
	return 0;
}

int event_list_parse(event_list *events, const char *text, const struct event_defaults *defaults,
		     struct error *err)
{
	auto_catalog struct catalog catalog = catalog_of_this_machine();

	return event_list_parse_for(&catalog, events, text, defaults, err);
}
