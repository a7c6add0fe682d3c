/*
 * The thread that sends the store's windows to Pyroscope, in order and each once. The store is its
 * queue, so an outage costs no memory and a restart loses nothing.
 */
#pragma once

#include "daemon/daemon.h"
#include "push/options.h"

/* Since the daemon started. */
struct push_totals {
	uint64_t windows_pushed;
	uint64_t windows_lost; /* in whole or in part: refused, or gone from the store */
	uint64_t windows_waiting;
	uint64_t failed_requests;
};

struct pusher;

/* Finds what faults it can without connecting. Without a URL, `*ret` stays NULL. */
int pusher_open(const struct push_options *options, uint64_t window_ns, struct pusher **ret,
		struct error *err);
/* After daemon_finish(), before daemon_free(). It first has a few seconds to send the rest. */
void pusher_free(struct pusher *pusher);
DEFINE_AUTO_FREE(pusher)

/* Before daemon_run(). It accepts NULL. */
int pusher_start(struct pusher *pusher, struct daemon *daemon, struct error *err);

/* For any thread. */
struct push_totals pusher_totals(struct pusher *pusher);
