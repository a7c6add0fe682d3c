/* Tracepoints, as tracefs lists them. Their names are SUBSYSTEM:EVENT. */
#pragma once

#include "event/event.h"
#include "event/sysfs.h"

/*
 * Opens `directory`, or without one a mounted tracefs, or else a mount that is attached nowhere and
 * ends with the descriptor. Returns that, or a negative errno.
 */
int tracefs_open(const char *directory);

/* Both are shell patterns. */
name_list tracefs_match(int tracefs, const char *subsystems, const char *events);
int tracefs_describe(int tracefs, const char *name, uint64_t *id, enum event_hook *hook,
		     struct error *err);
