/* Finds what the head of an event names on a machine. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"

struct resolution {
	/*
	 * More than one for a pattern of tracepoints. Each has its base name, encoding, hook, parts
	 * and unit, and in `attr` any period of its own.
	 */
	event_list events;
	char *modifiers; /* the letters that the head turned out to hold */
};

/* `fields` are the terms that select an event, as opposed to those that say how to sample it. */
int resolve(struct catalog *catalog, const struct spelling *spelling, const term_list *fields,
	    struct resolution *ret, struct error *err);
void resolution_deinit(struct resolution *resolution);
#define auto_resolution __attribute__((cleanup(resolution_deinit)))
