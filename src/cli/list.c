/* bpfprof list: the events of this machine. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/subcommand.h"
#include "event/catalog.h"
#include "event/counters.h"
#include "event/listing.h"
#include "event/vendor.h"
#include "source/sources.h"

static const struct {
	const char *word, *short_word, *title;
} kinds[KIND_COUNT] = {
	[KIND_HARDWARE] = { "hardware", "hw", "Hardware event" },
	[KIND_SOFTWARE] = { "software", "sw", "Software event" },
	[KIND_CACHE] = { "hwcache", "cache", "Hardware cache event" },
	[KIND_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[KIND_VENDOR] = { "vendor", "pfm", "Vendor event" },
	[KIND_TRACEPOINT] = { "tracepoint", "tracepoints", "Tracepoint event" },
};

/* KIND_COUNT if it names none. */
static enum event_kind kind_named(const char *word)
{
	enum event_kind kind = 0;

	while (kind < KIND_COUNT && strcasecmp(word, kinds[kind].word) != 0 &&
	       strcasecmp(word, kinds[kind].short_word) != 0)
		kind++;
	return kind;
}

static bool matches(const char *pattern, const char *name)
{
	return name && (strcasestr(name, pattern) || !fnmatch(pattern, name, FNM_CASEFOLD));
}

/* The generic names exist everywhere, so only the kernel can tell. When in doubt, it is shown. */
static bool machine_lacks(struct catalog *catalog, const char *name)
{
	auto_events event_list events = { 0 };
	auto_free(counters) struct counters *counters = NULL;
	auto_mem char *text = xasprintf("%s:u", name);
	const struct event_defaults counting = { .counting = true };
	const pid_t self = getpid();
	const struct counter_scope scope = { .threads = &self, .thread_count = 1, .cgroup_fd = -1 };
	struct error err;

	if (event_list_parse_for(catalog, &events, text, &counting, &err) < 0)
		return true;

	/* One kind of core is enough, and each is asked alone so that none draws a note. */
	struct event *event = events.items;
	size_t tries = event->parts.size ?: 1;

	for (size_t i = 0; i < tries; i++) {
		for (size_t j = 0; j < event->parts.size; j++)
			event->parts.items[j].missing = i != j;
		event->unsupported = false;
		if (counters_open(&events, &scope, false, &counters, &err) < 0
			    ? err.code != EINVAL
			    : !event->unsupported)
			return false;
		counters_free(take(counters));
	}
	return true;
}

static void print_event(const struct listed_event *event, enum event_kind kind)
{
	auto_mem char *names = xasprintf("%s%s%s", event->name, event->synonym ? " OR " : "",
					 event->synonym ?: "");
	auto_mem char *printable = text_printable(names);
	auto_mem char *description = text_printable(event->description ?: "");

	printf("  %-50s [%s]%s%s\n", printable, kinds[kind].title, *description ? " " : "",
	       description);
}

static size_t print_kind(struct catalog *catalog, enum event_kind kind, const char *pattern)
{
	auto_event_listing event_listing listing = { 0 };
	size_t shown = 0;

	event_listing_add(&listing, catalog, kind);
	vector_for_each(event, &listing) {
		if (!matches(pattern, event->name) && !matches(pattern, event->synonym))
			continue;
		if ((kind == KIND_HARDWARE || kind == KIND_CACHE) &&
		    machine_lacks(catalog, event->name))
			continue;
		print_event(event, kind);
		shown++;
	}
	return shown;
}

static int take_pattern(struct settings *settings, char *const *words,
			bool after_dashes __attribute__((unused)), struct error *err)
{
	if (settings->operands.size)
		return error_usage(err,
				   "list takes one pattern, and '%s' is a second: quote a "
				   "pattern, so that the shell leaves it alone",
				   words[0]);
	vector_push(&settings->operands, words[0]);
	return 1;
}

static int list_probes(const char *pattern)
{
	auto_names name_list names = { 0 };
	struct error err;

	if (sources_list(pattern, &names, &err) < 0)
		return fail(&err);
	for (size_t i = 0; i < names.size; i++) {
		auto_mem char *printable = text_printable(names.items[i]);

		if (!i || strcmp(names.items[i], names.items[i - 1]))
			printf("  %-50s [Probe]\n", printable);
	}
	if (!fflush(stdout))
		return EXIT_SUCCESS;
	note("cannot write the list: %s", strerror(errno));
	return EXIT_FAILURE;
}

static int run(struct settings *settings)
{
	if (settings->operands.size && sources_can_list(settings->operands.items[0]))
		return list_probes(settings->operands.items[0]);

	auto_catalog struct catalog catalog = catalog_of_this_machine();
	const char *pattern = settings->operands.size ? settings->operands.items[0] : "";
	enum event_kind only = kind_named(pattern);
	/* libpfm4 goes by the model, and knows nothing of a hypervisor that hides the counters. */
	bool has_counters = !machine_lacks(&catalog, "cycles");
	size_t shown = 0;

	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++) {
		if (kind == only)
			shown += print_kind(&catalog, kind, "");
		else if (only == KIND_COUNT && (kind != KIND_VENDOR || has_counters))
			shown += print_kind(&catalog, kind, pattern);
	}
	if (fflush(stdout)) {
		note("cannot write the list: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	if (catalog.tracefs_sought && catalog.tracefs < 0)
		note("tracepoints are left out (%s): run as root to see them",
		     strerror(-catalog.tracefs));
	if ((only == KIND_VENDOR || (only == KIND_COUNT && has_counters)) && !vendor_available())
		note("the CPU maker's events are left out: install libpfm4 to see them");
	if (shown)
		return EXIT_SUCCESS;

	auto_mem char *advice =
		only == KIND_COUNT ? event_listing_suggest(&catalog, pattern) : NULL;

	note("this machine has no event that matches '%s': %s", pattern,
	     advice && has_counters ? advice : "'bpfprof list' shows all that it has");
	return EXIT_FAILURE;
}

const struct subcommand list_subcommand = {
	.name = "list",
	.operands = "[PATTERN | KIND | PROBE]",
	.summary =
		"show the events of this machine, or those of a KIND (hw, sw, cache, pmu, vendor, tracepoint), or the probes of uprobe:FILE, usdt:FILE or kprobe",
	.groups = (const struct option_group *const[]){ &general_option_group, NULL },
	.take_operands = take_pattern,
	.run = run,
};
