/* Tells when all of a set of processes and threads have exited, even if their ids are reused. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

struct exit_watch;

int exit_watch_new(struct exit_watch **ret, struct error *err);
void exit_watch_free(struct exit_watch *watch);
DEFINE_AUTO_FREE(exit_watch)

/* Each fails unless the task is running. */
int exit_watch_add_process(struct exit_watch *watch, pid_t pid, struct error *err);
int exit_watch_add_thread(struct exit_watch *watch, pid_t tid, struct error *err);

/* Readable when exit_watch_done() may have changed, and for good once that is true. */
int exit_watch_fd(const struct exit_watch *watch);
/* Never true of an empty set. */
bool exit_watch_done(struct exit_watch *watch);
