/*
 * The thread that writes windows. Those that the disk is too slow or too full for wait in a bounded
 * queue; beyond that they are dropped, counted and reported.
 */
#pragma once

#include "daemon/cut.h"
#include "daemon/daemon.h"

#define MAX_WAITING_WINDOWS 64
#define MAX_WAITING_BYTES (16 << 20)

struct archiver;

struct archiver *archiver_new(struct history_writer *writer, uint64_t retain_ns);
void archiver_free(struct archiver *archiver);

void archiver_subscribe(struct archiver *archiver, window_subscriber *subscriber, void *context);
int archiver_start(struct archiver *archiver, struct error *err);

/*
 * Takes the cuts of one window, and never waits for the disk. `step_ns` is how far the clock jumped
 * between the last window and this.
 */
void archiver_submit(struct archiver *archiver, cut_list *cuts, int64_t step_ns);

/* Writes what is waiting, and ends the thread. Fails if a window stays unwritten. */
int archiver_finish(struct archiver *archiver, struct error *err);

struct daemon_totals archiver_totals(struct archiver *archiver);
