/* Other threads' requests for a profile of the next moments, which the draining thread serves. */
#pragma once

#include "daemon/cut.h"

#define MAX_CAPTURES 8

struct captures;

struct capture_order {
	uint64_t duration_ns;
	/* If set, it is asked now and then. It must not wait. */
	bool (*is_wanted)(const void *context);
	const void *context;
};

int captures_open(struct captures **ret, struct error *err);
void captures_free(struct captures *captures);

/* For the other threads: see daemon_capture(). */
int captures_wait(struct captures *captures, const struct capture_order *order,
		  struct profile **ret, struct error *err);

/* Readable when captures_next_cut() may have a new answer. */
int captures_fd(const struct captures *captures);
/*
 * When a request needs a cut, by monotonic_ns(): 0 if one waits to start, UINT64_MAX if none does.
 */
uint64_t captures_next_cut(struct captures *captures);
/* Gives the requests that are under way a cut made at `cut_ns`, and starts those that wait. */
void captures_offer(struct captures *captures, struct cut *cut, uint64_t cut_ns);
/* Fails every request, also later ones. */
void captures_cancel(struct captures *captures);
