/* The body of one push: as much of one event as the server takes at once. */
#pragma once

#include "profile/profile.h"
#include "push/options.h"
#include "push/position.h"

/*
 * For Pyroscope, uncompressed. A profile may have 4 MiB, but the rate limiter never passes more
 * than 2 MiB, and a proxy often takes only 1 MiB.
 */
#define MAX_REQUEST_BYTES (1 << 20)

struct request {
	char *body; /* the caller's to free */
	size_t size;
	size_t entries;	    /* of the event's array of samples */
	uint64_t samples;   /* that those stand for */
	size_t plain_bytes; /* of its profile; above the limit only if that is one entry */
};

/* For Pyroscope, `window` is from reshape_for_push(). The event's losses go with its last samples.
 */
struct request request_make(const struct profile *window, const struct position *from,
			    const struct push_options *options, size_t max_bytes);
