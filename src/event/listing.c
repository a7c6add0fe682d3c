#include "event/listing.h"

#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "event/catalog.h"
#include "event/generic.h"
#include "event/tracefs.h"
#include "event/vendor.h"

#define MOST_SUGGESTIONS 3

static void add_aliases(event_listing *listing, struct catalog *catalog)
{
	vector_for_each(pmu, catalog_pmus(catalog)) {
		auto_names name_list aliases = pmu_aliases(pmu);

		vector_for_each(alias, &aliases)
			vector_push(listing,
				    (struct listed_event){
					    .name = xasprintf("%s/%s/", pmu->name, *alias) });
	}
}

static void add_tracepoints(event_listing *listing, struct catalog *catalog)
{
	auto_names name_list names = tracefs_match(catalog_tracefs(catalog), "*", "*");

	vector_for_each(name, &names)
		vector_push(listing, (struct listed_event){ .name = take(*name) });
}

void event_listing_add(event_listing *listing, struct catalog *catalog, enum event_kind kind)
{
	if (kind == KIND_PMU)
		add_aliases(listing, catalog);
	else if (kind == KIND_TRACEPOINT)
		add_tracepoints(listing, catalog);
	else if (kind != KIND_VENDOR)
		generic_list(listing, kind);
	else if (catalog->vendor_names)
		vendor_list(listing);
}

void event_listing_deinit(event_listing *listing)
{
	vector_for_each(event, listing)
		free(event->name);
	vector_deinit(listing);
}

/* People leave out the subsystem or the PMU, so that `word` is compared with what follows it. */
static char *comparable(const char *name, const char *word)
{
	const char *separator = strpbrk(name, ":/");

	if (!separator || strchr(word, *separator))
		return xstrdup(name);
	return xstrndup(separator + 1, strcspn(separator + 1, "/"));
}

char *event_listing_suggest(struct catalog *catalog, const char *word)
{
	auto_event_listing event_listing listing = { 0 };
	auto_names name_list keys = { 0 };
	auto_vector VECTOR(const char *) names = { 0 };
	const char *found[MOST_SUGGESTIONS];
	size_t count = 0;

	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++)
		event_listing_add(&listing, catalog, kind);
	vector_for_each(event, &listing) {
		vector_push(&names, event->name);
		if (event->synonym)
			vector_push(&names, event->synonym);
	}
	vector_for_each(name, &names)
		vector_push(&keys, comparable(*name, word));

	while (count < MOST_SUGGESTIONS) {
		const char *key = suggest_nearest(word, (const char *const *)keys.items, keys.size);

		if (!key)
			break;
		for (size_t i = 0; i < keys.size; i++) {
			if (keys.items[i] == key) {
				found[count++] = names.items[i];
				keys.items[i][0] = '\0';
			}
		}
	}
	if (count > 2)
		return xasprintf("did you mean '%s', '%s' or '%s'?", found[0], found[1], found[2]);
	if (count > 1)
		return xasprintf("did you mean '%s' or '%s'?", found[0], found[1]);
	return count ? xasprintf("did you mean '%s'?", found[0]) : NULL;
}
