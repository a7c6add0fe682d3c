/*
 * Continuous profiling. The thread in daemon_run() only drains and cuts; one thread writes the
 * windows (daemon/archiver.h) and another tidies the store (daemon/compactor.h).
 */
#pragma once

#include "daemon/captures.h"
#include "recorder/recorder.h"
#include "store/writer.h"

struct daemon;

struct daemon_options {
	const char *store;
	uint64_t window_ns;
	struct store_limits limits;
};

/* Since the daemon started. */
struct daemon_totals {
	uint64_t windows_stored;
	uint64_t windows_dropped, samples_dropped; /* the disk was full or too slow for too long */
	uint64_t write_failures, tidy_failures;
	uint64_t clock_steps;
	uint64_t store_bytes;
	uint64_t windows_waiting; /* in memory, because the disk has refused them */
	int refusal;		  /* its errno value */
};

/*
 * Gets each closed window once, in order, on the archiver's thread, so it must not wait for the
 * network. `piece` is NULL if the disk has not taken the window yet. Both are only lent.
 */
typedef void window_subscriber(void *context, const struct profile *window,
			       const struct piece *piece);

/* Opens and locks the store. It starts no thread. */
int daemon_open(const struct daemon_options *options, struct daemon **ret, struct error *err);
/* Other threads must be done with it. */
void daemon_free(struct daemon *daemon);
DEFINE_AUTO_FREE(daemon)

/* Before daemon_run(). Subscribers are called until daemon_finish() returns. */
void daemon_subscribe(struct daemon *daemon, window_subscriber *subscriber, void *context);
/* Before daemon_run(): the last piece that earlier daemons left, or a zeroed one. */
struct piece daemon_newest_piece(const struct daemon *daemon);

/* Cuts windows until `stop_fd` is readable or the targets exit. */
int daemon_run(struct daemon *daemon, struct recorder *recorder, int stop_fd, struct error *err);
/* Takes the recorder's last cut and closes the open window. Fails if a window stays unwritten. */
int daemon_finish(struct daemon *daemon, struct profile *last_cut, struct error *err);

/* The rest is for any thread, from daemon_open() on. */

const struct store *daemon_store(const struct daemon *daemon);
uint64_t daemon_window_ns(const struct daemon *daemon);
struct daemon_totals daemon_totals(struct daemon *daemon);
/* See history_writer_hold(). */
void daemon_hold_windows(struct daemon *daemon, uint64_t first);

/*
 * Waits for a profile of the next moments, whose samples are in their windows too. Fails with EBUSY
 * if too many others are waiting, and with ECANCELED once it is unwanted or daemon_run() is over.
 */
int daemon_capture(struct daemon *daemon, const struct capture_order *order, struct profile **ret,
		   struct error *err);
