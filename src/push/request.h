/* The body of one push: as much of one event as Pyroscope takes at once. */
#pragma once

#include "profile/profile.h"
#include "push/labels.h"
#include "push/position.h"

/*
 * Uncompressed. A profile may have 4 MiB, but the rate limiter never passes more than 2 MiB, and a
 * proxy often takes only 1 MiB.
 */
#define MAX_REQUEST_BYTES (1 << 20)

struct request {
	char *json;	    /* the caller's to free */
	size_t entries;	    /* of the event's array of samples */
	uint64_t samples;   /* that those stand for */
	size_t plain_bytes; /* of its profile; above the limit only if that is one entry */
};

/* `window` is from reshape_for_push(). The event's losses go with its last samples. */
struct request request_make(const struct profile *window, const struct position *from,
			    const push_labels *labels, size_t max_bytes);
