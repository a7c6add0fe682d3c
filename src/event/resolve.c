#include "event/resolve.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/placement.h"
#include "event/qualifiers.h"
#include "event/source_names.h"
#include "event/tracefs.h"
#include "event/vendor.h"

/* What each finder returns, unless it fails. */
enum {
	UNKNOWN,
	FOUND
};

struct event_search {
	struct catalog *catalog;
	const struct spelling *spelling;
	const term_list *fields;
	struct resolution *result;
	struct error *err;
};

/* The base name is `name` with the terms as they were written. */
static struct event *add_event(const struct event_search *search, const char *name)
{
	const struct spelling *spelling = search->spelling;
	const char *terms = spelling->text + strlen(spelling->head);
	int length = spelling->tail ? spelling->tail - terms : 0;
	event_list *events = &search->result->events;

	vector_push(events, (struct event){ .base_name = xasprintf("%s%.*s", name, length, terms),
					    .scale = 1 });
	return &events->items[events->size - 1];
}

/* `rest` is what follows the name in the head: nothing, or a colon and letters. */
static int take_modifiers(const struct event_search *search, const char *rest)
{
	if (*rest && modifiers_check(rest + 1, search->spelling->text, search->err) < 0)
		return -1;
	search->result->modifiers = xstrdup(rest + (*rest == ':'));
	return FOUND;
}

/* Without a PMU, only whole config words can be set, and only where there is an `encoding`. */
static int set_config_words(const struct event_search *search, struct encoding *encoding)
{
	vector_for_each(term, search->fields) {
		int word = config_word(term->key);

		if (word < 0 || !encoding)
			return terms_refuse_unknown(term, search->spelling->text, search->err);
		if (term_number(term, &encoding->config[word], search->err) < 0)
			return -1;
	}
	return 0;
}

static int add_on_pmu(const struct event_search *search, struct event *event, const struct pmu *pmu,
		      const term_list *fields)
{
	struct pmu_event found;
	struct encoding generic;

	if (pmu_encode(pmu, fields, &found, search->err) == 0) {
		place_on_pmu(event, pmu, &found.encoding);
		event->attr.sample_period = found.period;
		event->scale = found.scale;
		free(event->unit);
		event->unit = *found.unit ? xstrdup(found.unit) : NULL;
		return FOUND;
	}
	/* As in cpu_core/cycles/. */
	if (!pmu->core || fields->size != 1 || fields->items->value ||
	    !generic_find(fields->items->key, &generic) || generic.type == PERF_TYPE_SOFTWARE)
		return -1;
	place_on_core(event, pmu, &generic, search->catalog);
	return FOUND;
}

/* Their config words would be taken for addresses, or their programs are of another kind. */
static int refuse_special_pmu(const struct event_search *search, const struct pmu *pmu)
{
	if (!strcmp(pmu->name, "kprobe") || !strcmp(pmu->name, "uprobe") ||
	    pmu->type == PERF_TYPE_TRACEPOINT)
		return error_usage(
			search->err,
			"the PMU %s is not supported: name a tracepoint "
			"as SUBSYSTEM:EVENT, such as one from 'perf probe', or write uprobe:FILE:FUNCTION or kprobe:FUNCTION",
			pmu->name);
	if (pmu->type == PERF_TYPE_BREAKPOINT)
		return error_usage(search->err,
				   "the PMU %s is not supported: write "
				   "mem:ADDRESS[/LENGTH][:rwx]",
				   pmu->name);
	if (!strncmp(pmu->name, "intel_pt", 8) || !strncmp(pmu->name, "intel_bts", 9) ||
	    !strncmp(pmu->name, "arm_spe", 7) || !strncmp(pmu->name, "cs_etm", 6))
		return error_usage(search->err,
				   "%s writes a trace and takes no samples: use "
				   "'perf record' for it",
				   pmu->name);
	return 0;
}

static int find_pmu(const struct event_search *search)
{
	const char *head = search->spelling->head;
	const struct pmu *exact = catalog_pmu_named(search->catalog, head);
	struct event *event = NULL;

	vector_for_each(pmu, catalog_pmus(search->catalog)) {
		/* Commands written for one kind of core keep working where there are two. */
		if (exact ? pmu != exact
			  : !pmu_matches(pmu, head) && !(pmu->core && !strcmp(head, "cpu")))
			continue;
		event = event ?: add_event(search, head);
		if (refuse_special_pmu(search, pmu) < 0 ||
		    add_on_pmu(search, event, pmu, search->fields) < 0)
			return -1;
	}
	return event ? take_modifiers(search, "") : UNKNOWN;
}

static int find_generic(const struct event_search *search, const char *name, const char *rest)
{
	struct encoding encoding = { .type = PERF_TYPE_RAW };

	if (!generic_find(name, &encoding) &&
	    !(name[0] == 'r' && sysfs_hexadecimal(name + 1, &encoding.config[0])))
		return UNKNOWN;
	if (set_config_words(search, &encoding) < 0)
		return -1;

	struct event *event = add_event(search, name);

	place_anywhere(event, &encoding, search->catalog);
	event->hook = strcasecmp(name, "off-cpu") != 0 ? HOOK_OVERFLOW : HOOK_SWITCH;
	event->adds_blocked = !strcasecmp(name, "wall");
	return take_modifiers(search, rest);
}

/* An alias without its PMU is counted on every PMU that has it. */
static int find_alias(const struct event_search *search, const char *name, const char *rest)
{
	auto_vector term_list fields = { 0 };
	struct event *event = NULL;

	vector_push(&fields, (struct term){ .key = (char *)name });
	vector_for_each(term, search->fields)
		vector_push(&fields, *term);
	vector_for_each(pmu, catalog_pmus(search->catalog)) {
		auto_mem char *alias = pmu_find_alias(pmu, name);

		if (!alias)
			continue;
		if (event && event->uncore != pmu->uncore)
			return error_usage(search->err, "'%s' is ambiguous: write %s/%s/ or %s/%s/",
					   name, event->parts.items->pmu, name, pmu->name, name);
		event = event ?: add_event(search, name);
		if (add_on_pmu(search, event, pmu, &fields) < 0)
			return -1;
	}
	return event ? take_modifiers(search, rest) : UNKNOWN;
}

static int find_tracepoints(const struct event_search *search, const char *subsystem,
			    const char *rest)
{
	if (!*rest || rest[1] == ':')
		return UNKNOWN;

	int tracefs = catalog_tracefs(search->catalog);
	auto_mem char *pattern = xstrndup(rest + 1, strcspn(rest + 1, ":"));
	auto_names name_list names = tracefs_match(tracefs, subsystem, pattern);

	if (!names.size)
		return UNKNOWN;
	if (names.size > MAX_EVENTS)
		return error_usage(search->err,
				   "'%s:%s' matches %zu tracepoints: give at most %d, "
				   "from those that 'bpfprof list' shows for it",
				   subsystem, pattern, names.size, MAX_EVENTS);
	if (set_config_words(search, NULL) < 0)
		return -1;
	vector_for_each(name, &names) {
		struct event *event = add_event(search, *name);
		uint64_t id;

		if (tracefs_describe(tracefs, *name, &id, &event->hook, search->err) < 0)
			return -1;
		event->place = xstrdup(*name);
		event->attr.type = PERF_TYPE_TRACEPOINT;
		event->attr.config = id;
		event->attr.sample_period = 1;
	}
	return take_modifiers(search, rest + 1 + strlen(pattern));
}

static const struct pmu *pmu_of_type(struct catalog *catalog, uint32_t type)
{
	vector_for_each(pmu, catalog_pmus(catalog)) {
		if (pmu->type == type)
			return pmu;
	}
	return NULL;
}

/* libpfm4 has colons of its own, so only a last word made of perf's letters is modifiers. */
static int find_vendor(const struct event_search *search)
{
	const char *head = search->spelling->head, *rest = strrchr(head, ':');
	struct vendor_event found;

	if (!search->catalog->vendor_names)
		return UNKNOWN;
	if (!rest || !modifiers_look_right(rest + 1))
		rest = strchr(head, '\0');

	auto_mem char *name = xstrndup(head, rest - head);
	int outcome = vendor_find(name, &found, search->err);

	if (outcome != FOUND)
		return outcome;
	if (set_config_words(search, &found.encoding) < 0)
		return -1;

	/* A code means something else to another kind of core. */
	const struct pmu *pmu = pmu_of_type(search->catalog, found.encoding.type);
	auto_mem char *modifiers = xasprintf(":%s%s", rest + (*rest == ':'), found.modifiers);

	if (pmu)
		place_on_pmu(add_event(search, name), pmu, &found.encoding);
	else
		place_anywhere(add_event(search, name), &found.encoding, search->catalog);
	return take_modifiers(search, modifiers[1] ? modifiers : "");
}

/* mem:ADDRESS[/LENGTH][:rwx][:MODIFIERS] */
static int find_breakpoint(const struct event_search *search)
{
	const char *head = search->spelling->head, *start = head + strlen(BREAKPOINT_PREFIX);
	const char *rest = strchrnul(start, ':');
	auto_mem char *place = xstrndup(start, rest - start);
	char *length = place;
	size_t letters = *rest ? strspn(rest + 1, "rwx") : 0;
	uint32_t access = letters ? 0 : HW_BREAKPOINT_RW;
	struct encoding encoding = { .type = PERF_TYPE_BREAKPOINT };

	for (size_t i = 1; i <= letters; i++)
		access |= rest[i] == 'r'   ? HW_BREAKPOINT_R
			  : rest[i] == 'w' ? HW_BREAKPOINT_W
					   : HW_BREAKPOINT_X;
	rest += letters ? letters + 1 : 0;
	encoding.config[2] = access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (!sysfs_number(strsep(&length, "/"), &encoding.config[1]) ||
	    (length && !sysfs_number(length, &encoding.config[2])) || !encoding.config[2] ||
	    (*rest && *rest != ':') || (access & HW_BREAKPOINT_X && access != HW_BREAKPOINT_X))
		return error_usage(search->err,
				   "bad breakpoint '%s': write mem:ADDRESS[/LENGTH]"
				   "[:ACCESS], as in mem:0x4040a0/8:w; the access is r, w, rw or x",
				   search->spelling->text);
	if (set_config_words(search, NULL) < 0)
		return -1;

	auto_mem char *name = xstrndup(head, rest - head);
	struct event *event = add_event(search, name);

	attr_set_encoding(&event->attr, &encoding);
	event->attr.bp_type = access;
	event->attr.sample_period = 1;
	return take_modifiers(search, rest);
}

static int find_source(const struct event_search *search)
{
	const char *place;
	enum event_source source = source_named(search->spelling->head, &place);

	if (!source)
		return UNKNOWN;
	if (set_config_words(search, NULL) < 0)
		return -1;

	struct event *event = add_event(search, search->spelling->head);

	event->hook = HOOK_SOURCE;
	event->source = source;
	event->place = xstrdup(place);
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_DUMMY;
	event->attr.sample_period = source != SOURCE_WAKEUP;
	return take_modifiers(search, "");
}

static int refuse_pmu(const struct event_search *search)
{
	auto_vector VECTOR(const char *) names = { 0 };

	vector_for_each(pmu, catalog_pmus(search->catalog))
		vector_push(&names, pmu->name);

	auto_mem char *advice = suggest_advice(search->spelling->head, names.items, names.size);

	return error_usage(search->err, "this machine has no PMU '%s' for '%s': %s",
			   search->spelling->head, search->spelling->text, advice);
}

static int refuse_unknown(const struct event_search *search, const char *name, const char *rest)
{
	const char *head = search->spelling->head;
	bool is_tracepoint = *rest && rest[1] != ':' && !modifiers_look_right(rest + 1);
	int tracefs = is_tracepoint ? catalog_tracefs(search->catalog) : 0;

	if (!strcmp(name, "bpf-output") || !strcmp(name, "ftrace"))
		return error_usage(search->err,
				   "'%s' carries records and cannot be sampled: use "
				   "'perf record' for it",
				   head);
	if (!strcmp(name, "duration_time") || !strcmp(name, "user_time") ||
	    !strcmp(name, "system_time"))
		return error_usage(search->err,
				   "'%s' is no counter: leave it out, as 'stat' and "
				   "--counts always show the times",
				   name);
	if (tracefs < 0)
		return error_set(search->err, -tracefs,
				 "cannot look up the tracepoint '%s' (%s): "
				 "run as root, or mount tracefs where you can read it",
				 head, strerror(-tracefs));
	if (search->fields->size && !*rest)
		return refuse_pmu(search);

	/* Modifiers are no part of the name. */
	const char *last = strrchr(head, ':');
	auto_mem char *word = last && modifiers_look_right(last + 1) ? xstrndup(head, last - head)
								     : xstrdup(head);
	auto_mem char *advice = event_listing_suggest(search->catalog, word);

	if (search->catalog->vendor_names && !is_tracepoint && !vendor_available())
		return error_usage(search->err,
				   "unknown event '%s': %s%sinstall libpfm4 if it is "
				   "a CPU maker's name",
				   word, advice ?: "", advice ? " Or " : "");
	return error_usage(search->err, "unknown event '%s': %s", word,
			   advice ?: "'bpfprof list' shows those of this machine");
}

/* The cheap sources come first, so that the usual names cost no start-up time. */
int resolve(struct catalog *catalog, const struct spelling *spelling, const term_list *fields,
	    struct resolution *ret, struct error *err)
{
	const struct event_search search = { catalog, spelling, fields, ret, err };
	const char *rest = strchrnul(spelling->head, ':');
	auto_mem char *name = xstrndup(spelling->head, rest - spelling->head);
	int outcome = starts_with(spelling->head, BREAKPOINT_PREFIX)
			      ? find_breakpoint(&search)
			      : find_generic(&search, name, rest);

	if (outcome == UNKNOWN)
		outcome = find_source(&search);
	if (outcome == UNKNOWN && spelling->tail && !*rest)
		outcome = find_pmu(&search);
	if (outcome == UNKNOWN)
		outcome = find_tracepoints(&search, name, rest);
	if (outcome == UNKNOWN)
		outcome = find_alias(&search, name, rest);
	if (outcome == UNKNOWN)
		outcome = find_vendor(&search);
	if (outcome == UNKNOWN)
		return refuse_unknown(&search, name, rest);
	return outcome < 0 ? -1 : 0;
}

void resolution_deinit(struct resolution *resolution)
{
	event_list_deinit(&resolution->events);
	free(resolution->modifiers);
}
