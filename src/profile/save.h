/* Writing saved profiles. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* A server's name for a type is as strict as a metric's, and must not vary with the precision. */
char *pprof_server_type(const struct event_desc *desc);

/*
 * Writes gzipped pprof. Errors of the stream are left in it.
 *
 * With `only_event` NULL the file holds everything. Otherwise it is for a server, and holds that
 * event and the code that its samples use. It may be a copy of one of the profile's events with a
 * part of the samples and losses, so a large profile can be sent in pieces.
 */
void profile_write_pprof(const struct profile *profile, const struct profile_event *only_event,
			 FILE *out);
/* As with `only_event`, but its samples' counts and weights are in two's complement. */
void profile_write_signed_pprof(const struct profile *profile, const struct profile_event *event,
				FILE *out);
