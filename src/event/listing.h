/* Names of events, for `list` and for suggestions. */
#pragma once

#include "base/vector.h"

enum event_kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_CACHE,
	KIND_PMU,
	KIND_VENDOR,
	KIND_TRACEPOINT,
	KIND_COUNT,
};

struct listed_event {
	char *name;
	const char *synonym;	 /* or NULL */
	const char *description; /* or NULL */
};

typedef VECTOR(struct listed_event) event_listing;

struct catalog;

/* Appends what the machine names, whether or not it can count it. */
void event_listing_add(event_listing *listing, struct catalog *catalog, enum event_kind kind);
void event_listing_deinit(event_listing *listing);
#define auto_event_listing __attribute__((cleanup(event_listing_deinit)))

/* "did you mean 'a' or 'b'?", or NULL if no name is near. The caller frees it. */
char *event_listing_suggest(struct catalog *catalog, const char *word);
