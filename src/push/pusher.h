/*
 * The thread that sends the store's windows to Pyroscope, in order and each once. The store is its
 * queue, so an outage costs no memory and a restart loses nothing.
 */
#pragma once

#include "daemon/daemon.h"
#include "push/options.h"

struct pusher;

/* Finds what faults it can without connecting. Without a URL, `*ret` stays NULL. */
int pusher_open(const struct push_options *options, uint64_t window_ns, struct pusher **ret,
		struct error *err);
/* After daemon_finish(), before daemon_free(). It first has a few seconds to send the rest. */
void pusher_free(struct pusher *pusher);
DEFINE_AUTO_FREE(pusher)

/* Before daemon_run(). It accepts NULL. */
int pusher_start(struct pusher *pusher, struct daemon *daemon, struct error *err);
