#include "cli/history.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "store/store.h"
#include "store/times.h"

#define MAX_LISTED 5

static int set_store(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->history.store = value;
	return 0;
}

static int set_since(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->history.since = value;
	return 0;
}

static int set_until(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->history.until = value;
	return 0;
}

const struct option_group history_option_group = {
	"History",
	(const struct option_spec[]){
		{ "store", 0, "DIR", "report from a daemon's store instead of files",
		  .apply = set_store },
		{ "since", 0, "TIME",
		  "from 03:10, 1h (ago) or 2026-03-01T03:10Z (default: the oldest)",
		  .apply = set_since },
		{ "until", 0, "TIME", "up to such a time (default: the newest)",
		  .apply = set_until },
		{ 0 },
	},
};

const struct option_group store_option_group = {
	"History",
	(const struct option_spec[]){
		{ "store", 0, "DIR", "OLD and NEW are spans in this store, such as 03:10..03:15",
		  .apply = set_store },
		{ 0 },
	},
};

bool history_wanted(const struct settings *settings)
{
	return settings->history.store || settings->history.since || settings->history.until;
}

static void note_gaps(const span_list *gaps, const char *prefix)
{
	uint64_t unlisted_ns = 0;

	for (size_t i = 0; i < gaps->size; i++) {
		uint64_t length_ns = gaps->items[i].end_ns - gaps->items[i].start_ns;

		if (i < MAX_LISTED)
			note("%sa gap of %s, from %s", prefix, duration_text(length_ns).text,
			     span_text(gaps->items[i]).text);
		else
			unlisted_ns += length_ns;
	}
	if (unlisted_ns)
		note("%s%zu more gaps, of %s in all", prefix, gaps->size - MAX_LISTED,
		     duration_text(unlisted_ns).text);
}

static void note_coverage(const struct store *store, const struct coverage *coverage,
			  const char *role)
{
	auto_mem char *prefix = xasprintf("%s%s", role ?: "", role ? ": " : "");
	const piece_list *unreadable = &coverage->unreadable;

	note("%scovers %s (%s)", prefix, span_text(coverage->span).text,
	     duration_text(coverage->span.end_ns - coverage->span.start_ns).text);
	note_gaps(&coverage->gaps, prefix);
	if (coverage->repeated_ns)
		note("%sthe clock was set back, so this holds %s more than the span is long",
		     prefix, duration_text(coverage->repeated_ns).text);
	for (size_t i = 0; i < MIN(unreadable->size, MAX_LISTED); i++)
		note("%sleft out %s/%s, which is damaged", prefix, store->path,
		     piece_name(&unreadable->items[i]).text);
	if (unreadable->size > MAX_LISTED)
		note("%sleft out %zu more damaged files", prefix, unreadable->size - MAX_LISTED);
}

static int load(const char *path, struct span span, const char *role, struct profile **ret,
		uint64_t *recorded_ns, struct error *err)
{
	auto_free(store) struct store *store = NULL;
	auto_coverage struct coverage coverage = { 0 };

	if (store_open(path, &store, err) < 0)
		return -1;
	if (store_load(store, span, ret, &coverage, err) < 0) {
		struct error cause = *err;

		return role ? error_set(err, cause.code, "%s: %s", role, cause.message) : -1;
	}
	note_coverage(store, &coverage, role);
	*recorded_ns = coverage_recorded_ns(&coverage);
	return 0;
}

int history_load(struct settings *settings, struct profile **ret, struct error *err)
{
	const struct history_settings *history = &settings->history;
	struct span span;

	if (!history->store)
		return error_usage(err, "--since and --until choose from a daemon's history: "
					"give --store DIR too");
	if (settings->operands.size)
		return error_usage(err,
				   "give either --store or files such as '%s'; a span is chosen "
				   "with --since and --until",
				   settings->operands.items[0]);
	if (span_parse(history->since, history->until, clock_ns(CLOCK_REALTIME), &span, err) < 0)
		return -1;
	return load(history->store, span, NULL, ret, &settings->report.recorded_ns, err);
}

int history_load_range(const struct settings *settings, const char *range, const char *role,
		       struct profile **ret, uint64_t *recorded_ns, struct error *err)
{
	struct span span;

	if (span_parse_range(range, clock_ns(CLOCK_REALTIME), &span, err) < 0)
		return -1;
	return load(settings->history.store, span, role, ret, recorded_ns, err);
}

void history_note_overlap(const struct profile *before, const struct profile *after)
{
	struct span both = span_in_both(before, after);

	if (both.end_ns)
		note("both sides hold %s, so changes look smaller than they are: "
		     "choose spans further apart",
		     span_text(both).text);
}
