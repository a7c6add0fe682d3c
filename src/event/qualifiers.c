#include "event/qualifiers.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "settings.h"

/* Those other than p and P, in the order in which names show them. */
#define PLAIN_MODIFIERS "ukhIGHDeW"
#define REFUSED_MODIFIERS "SbRX"

bool modifiers_look_right(const char *letters)
{
	return *letters && !letters[strspn(letters, PLAIN_MODIFIERS "pP" REFUSED_MODIFIERS)];
}

int modifiers_check(const char *letters, const char *text, struct error *err)
{
	const char *refused = strpbrk(letters, REFUSED_MODIFIERS);

	if (!modifiers_look_right(letters))
		return error_usage(err,
				   "bad modifier in event '%s': combine u, k, h, I, G, H, D, "
				   "e, W, P and up to three p",
				   text);
	if (refused && *refused == 'S')
		return error_usage(
			err,
			"the modifier S in '%s' is not supported, as samples carry "
			"no counter values: drop it, and each event is sampled by itself",
			text);
	if (refused)
		return error_usage(err, "the modifier %c in '%s' is not supported: drop it",
				   *refused, text);
	return 0;
}

int modifiers_apply(struct event *event, const char *letters, const char *text, struct error *err)
{
	struct perf_event_attr *attr = &event->attr;
	bool names_a_level = strpbrk(letters, "ukh");
	unsigned precise_ip = 0;
	size_t kept = 0;

	for (const char *letter = letters; *letter; letter++)
		precise_ip += *letter == 'p';
	if (precise_ip > MAX_PRECISE_IP)
		return error_usage(err, "too many p in event '%s': the most precise is :ppp", text);
	for (const char *letter = PLAIN_MODIFIERS; *letter; letter++) {
		if (strchr(letters, *letter))
			event->modifiers[kept++] = *letter;
	}

	event->drop_user = names_a_level && !strchr(letters, 'u');
	event->drop_kernel = names_a_level && !strchr(letters, 'k');
	attr->exclude_idle = !!strchr(letters, 'I');
	attr->exclude_host = strchr(letters, 'G') && !strchr(letters, 'H');
	attr->exclude_guest = strchr(letters, 'H') && !strchr(letters, 'G');
	attr->pinned = !!strchr(letters, 'D');
	attr->exclusive = !!strchr(letters, 'e');
	/* What takes no samples has no skid, and neither has a tracepoint. */
	if (event->counting || event->hook != HOOK_OVERFLOW)
		return 0;
	event->max_precise = strchr(letters, 'P');
	attr->precise_ip = event->max_precise ? MAX_PRECISE_IP : precise_ip;
	return 0;
}

static int number_up_to(const struct term *term, uint64_t least, uint64_t most, uint64_t *value,
			struct error *err)
{
	if (term_number(term, value, err) < 0)
		return -1;
	if (*value < least || *value > most)
		return error_usage(err, "bad value in '%s=%s': give %" PRIu64 " to %" PRIu64,
				   term->key, term->value, least, most);
	return 0;
}

static int set_rate(struct event *event, const struct term *term, struct error *err)
{
	uint64_t value;

	if (number_up_to(term, 1, INT64_MAX, &value, err) < 0)
		return -1;
	event->attr.freq = !strcmp(term->key, "freq");
	event->attr.sample_period = value;
	return 0;
}

static int set_name(struct event *event, const struct term *term, struct error *err)
{
	if (!term->value)
		return error_usage(err, "the term 'name' needs a value: write name=WORD");
	free(event->label);
	event->label = xstrdup(term->value);
	return 0;
}

static int set_time(struct event *event, const struct term *term, struct error *err)
{
	uint64_t value;

	if (number_up_to(term, 0, 1, &value, err) < 0)
		return -1;
	event->timed = value;
	return 0;
}

static int set_call_graph(struct event *event, const struct term *term, struct error *err)
{
	const char *mode = term->value ?: "";

	if (!strcasecmp(mode, "no"))
		event->call_graph = CALL_GRAPH_NO;
	else if (!strcasecmp(mode, "fp"))
		event->call_graph = CALL_GRAPH_FP;
	else if (!strcasecmp(mode, "auto") || !strcasecmp(mode, "dwarf"))
		event->call_graph = CALL_GRAPH_AUTO;
	else
		return error_usage(err,
				   "call-graph=%s is not supported: choose from auto, dwarf, "
				   "fp, no",
				   mode);
	return 0;
}

static int set_max_stack(struct event *event, const struct term *term, struct error *err)
{
	uint64_t value;

	if (number_up_to(term, 1, MAX_USER_FRAMES, &value, err) < 0)
		return -1;
	event->max_stack = value;
	return 0;
}

static int set_weight(struct event *event, const struct term *term, struct error *err)
{
	if (!term->value)
		return error_usage(err, "the term 'weight' needs a value: write weight=FIELD");
	free(event->weight);
	event->weight = xstrdup(term->value);
	return 0;
}

static int set_unit(struct event *event, const struct term *term, struct error *err)
{
	const char *unit = term->value ?: "";

	event->desc.unit = event_unit_named(strcmp(unit, "ns") ? unit : "nanoseconds");
	if (event->desc.unit == UNIT_OTHER || !event->weight)
		return error_usage(err, "the term 'unit' is that of a weight before it: write "
					"weight=FIELD,unit=bytes or unit=ns");
	return 0;
}

/* It sizes perf's copy of the stack. Stacks are walked in place, however large they are. */
static int check_stack_size(struct event *event __attribute__((unused)), const struct term *term,
			    struct error *err)
{
	uint64_t value;

	return term_number(term, &value, err);
}

static int require_on(struct event *event __attribute__((unused)), const struct term *term,
		      struct error *err)
{
	uint64_t value;

	return number_up_to(term, 1, 1, &value, err);
}

static const struct qualifier {
	const char *name;
	int (*apply)(struct event *event, const struct term *term, struct error *err);
	const char *refusal; /* without `apply` */
} qualifiers[] = {
	{ "period", set_rate, NULL },
	{ "freq", set_rate, NULL },
	{ "name", set_name, NULL },
	{ "weight", set_weight, NULL },
	{ "unit", set_unit, NULL },
	{ "time", set_time, NULL },
	{ "call-graph", set_call_graph, NULL },
	{ "max-stack", set_max_stack, NULL },
	{ "stack-size", check_stack_size, NULL },
	{ "inherit", require_on, NULL },
	{ "no-overwrite", require_on, NULL },
	{ "no-inherit", NULL, "children are always followed" },
	{ "overwrite", NULL, "samples are summed, so there is no ring to overwrite" },
	{ "nr", NULL, "samples are summed; give a duration" },
	{ "branch_type", NULL, "branch records are not read" },
	{ "aux-output", NULL, "traces are not read" },
	{ "aux-action", NULL, "traces are not read" },
	{ "aux-sample-size", NULL, "traces are not read" },
	{ "percore", NULL, "counts are summed over all CPUs" },
	{ "metric-id", NULL, "there are no metrics; see --ratio" },
	{ "cpu", NULL, "-C chooses the CPUs, for all events" },
	{ "config3", NULL, "only config, config1 and config2 can be set" },
};

static const struct qualifier *qualifier_of(const struct term *term)
{
	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++) {
		if (!strcmp(term->key, qualifiers[i].name))
			return &qualifiers[i];
	}
	return NULL;
}

bool term_is_qualifier(const struct term *term)
{
	return qualifier_of(term);
}

int terms_apply(struct event *event, const term_list *terms, const char *text, struct error *err)
{
	size_t rates = 0;

	vector_for_each(term, terms) {
		const struct qualifier *qualifier = qualifier_of(term);

		if (!qualifier)
			continue;
		if (!qualifier->apply)
			return error_usage(err,
					   "the term '%s' in '%s' is not supported (%s): "
					   "drop it",
					   term->key, text, qualifier->refusal);
		if (qualifier->apply == set_rate && rates++)
			return error_usage(err, "'%s' sets its rate twice: give one period or freq",
					   text);
		if (qualifier->apply(event, term, err) < 0)
			return -1;
	}
	return 0;
}

int terms_refuse_unknown(const struct term *term, const char *text, struct error *err)
{
	const char *names[ARRAY_SIZE(qualifiers)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++) {
		if (qualifiers[i].apply)
			names[count++] = qualifiers[i].name;
	}

	auto_mem char *advice = suggest_advice(term->key, names, count);

	return error_usage(err, "unknown term '%s' in '%s': %s", term->key, text, advice);
}
