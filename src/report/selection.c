#include "report/selection.h"

#include <regex.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/label_filter.h"
#include "report/task_filter.h"

#define PATTERN_FLAGS (REG_EXTENDED | REG_NOSUB)

/* The filters that a label set, a site or a stack matches. */
enum match {
	MATCH_COMM = 1 << 0,
	MATCH_DSO = 1 << 1,
	MATCH_SYMBOL = 1 << 2,
	MATCH_FOCUS = 1 << 3,
	MATCH_IGNORE = 1 << 4,
	MATCH_PARENT = 1 << 5,
	MATCH_LABELS = 1 << 6,
};

/* As in perf, these ask where a sample was taken; the others look at its whole stack. */
#define LEAF_MATCHES (MATCH_DSO | MATCH_SYMBOL)

struct name_list {
	struct intern names;
	bool *met; /* by id */
};

struct pattern {
	const char *text; /* NULL matches nothing */
	regex_t compiled;
	bool met;
};

struct filter {
	struct name_list comms, dsos, symbols;
	struct pattern focus, ignore, parent;
	unsigned int wanted; /* exactly what a sample must match */
	uint8_t *label_matches, *stack_matches;
};

int selection_check_pattern(const char *option, const char *pattern, struct error *err)
{
	char cause[200];
	regex_t compiled;
	int rc = regcomp(&compiled, pattern, PATTERN_FLAGS);

	if (!rc) {
		regfree(&compiled);
		return 0;
	}
	regerror(rc, &compiled, cause, sizeof(cause));
	return error_usage(
		err,
		"%s '%.200s' is no extended regular expression: %s; put a backslash before a character that is meant literally",
		option, pattern, cause);
}

static void pattern_init(struct pattern *pattern, const char *text)
{
	*pattern = (struct pattern){ .text = text };
	if (text && regcomp(&pattern->compiled, text, PATTERN_FLAGS))
		pattern->text = NULL;
}

static void pattern_deinit(struct pattern *pattern)
{
	if (pattern->text)
		regfree(&pattern->compiled);
}

static bool pattern_matches(struct pattern *pattern, const char *name)
{
	bool matches = pattern->text && !regexec(&pattern->compiled, name, 0, NULL, 0);

	pattern->met |= matches;
	return matches;
}

/* A comma inside brackets belongs to the name, as in map<int, int>::find. */
static size_t name_length(const char *text)
{
	size_t length = 0, open = 0;

	for (; text[length] && (open || text[length] != ','); length++) {
		if (strchr("<([{", text[length]))
			open++;
		else if (open && strchr(">)]}", text[length]))
			open--;
	}
	return open ? strcspn(text, ",") : length;
}

static void name_list_init(struct name_list *list, const char *text, bool of_files)
{
	while (text && *(text += strspn(text, "," BLANKS))) {
		size_t length = name_length(text);
		auto_mem char *name = xstrndup(text, length);

		text += length;
		while (strchr(BLANKS, name[length - 1]))
			name[--length] = '\0';
		intern_add_string(&list->names, of_files ? basename(name) : name);
	}
	list->met = xcalloc(list->names.count, sizeof(*list->met));
}

static void name_list_deinit(struct name_list *list)
{
	intern_deinit(&list->names);
	free(list->met);
}

static bool name_list_has(struct name_list *list, const char *name)
{
	uint32_t id;

	if (!list->names.count || !intern_find(&list->names, name, strlen(name) + 1, &id))
		return false;
	list->met[id] = true;
	return true;
}

static uint32_t matches_of_site(const struct report_site *site, void *context)
{
	struct filter *filter = context;

	return (name_list_has(&filter->dsos, site->dso) ? MATCH_DSO : 0) |
	       (name_list_has(&filter->symbols, site->symbol) ? MATCH_SYMBOL : 0) |
	       (pattern_matches(&filter->focus, site->symbol) ? MATCH_FOCUS : 0) |
	       (pattern_matches(&filter->ignore, site->symbol) ? MATCH_IGNORE : 0) |
	       (pattern_matches(&filter->parent, site->symbol) ? MATCH_PARENT : 0);
}

static void match_stacks(struct filter *filter, const struct profile *profile,
			 const struct report_options *options)
{
	auto_mem uint8_t *frame_matches = xcalloc(profile->frame_count, 1);
	struct sites sites;

	sites_init(&sites, profile, options, matches_of_site, filter);
	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		for (uint32_t site = sites.starts[frame]; site < sites.starts[frame + 1]; site++)
			frame_matches[frame] |= sites.labels.items[site];
	}
	sites_deinit(&sites);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];
		uint8_t callers = node.parent == NO_NODE ? 0 : filter->stack_matches[node.parent];

		filter->stack_matches[i] = frame_matches[node.value] | (callers & ~LEAF_MATCHES);
	}
}

static unsigned int wanted_matches(const struct report_filters *filters)
{
	return (filters->comms ? MATCH_COMM : 0) | (filters->dsos ? MATCH_DSO : 0) |
	       (filters->symbols ? MATCH_SYMBOL : 0) | (filters->focus ? MATCH_FOCUS : 0) |
	       (filters->exclude_other ? MATCH_PARENT : 0) |
	       (filters->labels[0] || task_filter_is_set(filters) ? MATCH_LABELS : 0);
}

bool selection_is_filtered(const struct report_options *options)
{
	return wanted_matches(&options->filters) || options->filters.ignore;
}

static struct filter *filter_new(const struct profile *profile,
				 const struct report_options *options)
{
	const struct report_filters *filters = &options->filters;
	struct filter *filter = xcalloc(1, sizeof(*filter));

	name_list_init(&filter->comms, filters->comms, false);
	name_list_init(&filter->dsos, filters->dsos, true);
	name_list_init(&filter->symbols, filters->symbols, false);
	pattern_init(&filter->focus, filters->focus);
	pattern_init(&filter->ignore, filters->ignore);
	pattern_init(&filter->parent,
		     filters->exclude_other ? options->parent ?: DEFAULT_PARENT : NULL);
	filter->wanted = wanted_matches(filters);
	filter->label_matches = xcalloc(profile->label_set_count, 1);
	filter->stack_matches = xcalloc(profile->node_count, 1);
	for (uint32_t i = 0; i < profile->label_set_count; i++) {
		if (name_list_has(&filter->comms,
				  name_or_unknown(label_text(profile, i, LABEL_COMM))))
			filter->label_matches[i] = MATCH_COMM;
		if (filter->wanted & MATCH_LABELS && label_filter_passes(filters, profile, i) &&
		    task_filter_passes(filters, profile, i))
			filter->label_matches[i] |= MATCH_LABELS;
	}
	match_stacks(filter, profile, options);
	return filter;
}

static void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	name_list_deinit(&filter->comms);
	name_list_deinit(&filter->dsos);
	name_list_deinit(&filter->symbols);
	pattern_deinit(&filter->focus);
	pattern_deinit(&filter->ignore);
	pattern_deinit(&filter->parent);
	free(filter->label_matches);
	free(filter->stack_matches);
	free(filter);
}

DEFINE_AUTO_FREE(filter)

static bool filter_passes(const struct filter *filter, const struct profile_sample *sample)
{
	return (filter->label_matches[sample->labels] | filter->stack_matches[sample->stack]) ==
	       filter->wanted;
}

struct selection *selection_new(const struct profile *profile, const struct profile_event *event,
				const struct report_options *options)
{
	auto_free(filter) struct filter *filter =
		selection_is_filtered(options) ? filter_new(profile, options) : NULL;
	struct selection *selection = xcalloc(1, sizeof(*selection));

	/* Mostly they are the event's own, and a copy would be as large as its stacks. */
	if (!filter && (options->value == VALUE_PERIOD || event->info.counts_unknown)) {
		selection->samples.items = event->samples;
		selection->samples.size = event->sample_count;
		selection->whole = selection->unfiltered = selection->weight = event->weight;
		selection->count = event->reported;
		return selection;
	}
	selection->samples.items = selection->copy =
		xcalloc(event->sample_count, sizeof(*selection->copy));
	selection->origins = xcalloc(event->sample_count, sizeof(*selection->origins));
	for (size_t i = 0; i < event->sample_count; i++) {
		struct profile_sample sample = event->samples[i];

		if (!event->info.counts_unknown)
			sample.weight = report_weight(options, sample.count, sample.weight);
		selection->unfiltered += sample.weight;
		if (filter && !filter_passes(filter, &sample))
			continue;
		selection->weight += sample.weight;
		selection->count += sample.count;
		selection->origins[selection->samples.size] = i;
		selection->copy[selection->samples.size++] = sample;
	}
	selection->whole = options->filters.relative ? selection->weight : selection->unfiltered;
	return selection;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	free(selection->copy);
	free(selection->origins);
	free(selection);
}

static void note_unmatched_names(const struct name_list *list, const char *option, const char *key)
{
	for (uint32_t id = 0; id < list->names.count; id++) {
		if (!list->met[id])
			note("%s '%.200s' matches nothing: give a whole name, as -s %s shows it",
			     option, intern_string(&list->names, id), key);
	}
}

static void note_unmatched_pattern(const struct pattern *pattern, const char *option)
{
	if (pattern->text && !pattern->met)
		note("%s '%.200s' matches nothing: -s symbol shows the functions' names", option,
		     pattern->text);
}

static bool passes_any(const struct filter *filter, const struct profile *profile)
{
	for (uint32_t e = 0; e < profile->event_count; e++) {
		for (size_t i = 0; i < profile->events[e].sample_count; i++) {
			if (filter_passes(filter, &profile->events[e].samples[i]))
				return true;
		}
	}
	return false;
}

void selection_note_unmatched(const struct profile *profile, const struct report_options *options)
{
	struct report_options with_parent = *options;

	label_filter_note_unmatched(profile, options);
	task_filter_note_unmatched(profile, &options->filters);
	/* So that the pattern is tried, even where it only splits rows. */
	with_parent.filters.exclude_other |= report_has_key(options, SORT_PARENT);
	if (!profile_has_samples(profile) || !selection_is_filtered(&with_parent))
		return;

	auto_free(filter) struct filter *filter = filter_new(profile, &with_parent);

	note_unmatched_names(&filter->comms, "--comms", "comm");
	note_unmatched_names(&filter->dsos, "--dsos", "dso");
	note_unmatched_names(&filter->symbols, "--symbols", "symbol");
	note_unmatched_pattern(&filter->focus, "--focus");
	note_unmatched_pattern(&filter->ignore, "--ignore");
	note_unmatched_pattern(&filter->parent, "--parent");
	if (!options->filters.exclude_other) {
		for (uint32_t i = 0; i < profile->node_count; i++)
			filter->stack_matches[i] &= ~MATCH_PARENT;
		filter->wanted &= ~MATCH_PARENT;
	}
	if (!passes_any(filter, profile))
		note("no sample passes the filters%s",
		     filter->wanted & LEAF_MATCHES
			     ? ": --dsos and --symbols ask where a sample was taken; use --focus for callers"
			     : "");
}

struct parent_search {
	struct pattern pattern;
	struct intern *names; /* a site's label is 1 + its id here, or 0 */
};

static uint32_t parent_of_site(const struct report_site *site, void *context)
{
	struct parent_search *search = context;

	return pattern_matches(&search->pattern, site->symbol)
		       ? 1 + intern_add_string(search->names, site->symbol)
		       : 0;
}

uint32_t *selection_parents(const struct profile *profile, const struct report_options *options,
			    struct intern *names)
{
	uint32_t *parents = xcalloc(profile->node_count, sizeof(*parents));
	uint32_t none = intern_add_string(names, NO_PARENT_NAME);
	struct parent_search search = { .names = names };
	struct sites sites;

	pattern_init(&search.pattern, options->parent ?: DEFAULT_PARENT);
	sites_init(&sites, profile, options, parent_of_site, &search);
	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		parents[i] = node.parent == NO_NODE ? none : parents[node.parent];
		for (uint32_t site = sites.starts[node.value]; site < sites.starts[node.value + 1];
		     site++) {
			if (sites.labels.items[site])
				parents[i] = sites.labels.items[site] - 1;
		}
	}
	sites_deinit(&sites);
	pattern_deinit(&search.pattern);
	return parents;
}
