/* What an event measures, apart from how it was spelled and how often it was sampled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Saved profiles hold these by name. */
enum event_measure {
	EVENT_OCCURRENCES, /* of anything: cycles, faults, hits of a tracepoint */
	EVENT_CPU_TIME,
	EVENT_OFF_CPU_TIME,
	EVENT_WALL_TIME,
	EVENT_HELD, /* at the profile's end, so that of a later profile replaces it */
	EVENT_KIND_COUNT,
};

enum event_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
	UNIT_OTHER, /* known only by its name */
};

/* Saved profiles hold these numbers. */
enum event_exclusion {
	EXCLUDES_USER = 1 << 0,
	EXCLUDES_KERNEL = 1 << 1,
	EXCLUDES_IDLE = 1 << 2,
	EXCLUDES_HOST = 1 << 3,
	EXCLUDES_GUEST = 1 << 4,
};

struct event_desc {
	enum event_measure kind;
	enum event_unit unit;
	const char *pmu;    /* "" unless one was named */
	const char *base;   /* "cycles" or "event=0x3c": no modifiers, no terms about sampling */
	const char *label;  /* from name=, or "" */
	uint32_t excludes;  /* its privilege, as bits of enum event_exclusion */
	uint32_t precision; /* the level that was asked for */
};

#define auto_event_desc __attribute__((cleanup(event_desc_deinit)))

/* `event` is as in -e, without its modifiers. The result owns its strings. */
struct event_desc event_desc_new(const char *event, const char *modifiers);
/* For profiles that have only names: those of other tools, and those of older releases. */
struct event_desc event_desc_from_names(const char *name, const char *requested, bool replaced);
struct event_desc event_desc_copy(const struct event_desc *desc);
void event_desc_deinit(struct event_desc *desc);

/* Whether the two measure the same, at whatever precision and rate. */
bool same_event(const struct event_desc *a, const struct event_desc *b);

/* "" for UNIT_OTHER. */
const char *event_unit_name(enum event_unit unit);
enum event_unit event_unit_named(const char *name);

extern const char *const event_kind_names[EVENT_KIND_COUNT];
