/*
 * The daemon's HTTP server. Each connection has a thread of its own, which builds the whole answer
 * in memory: none waits for a client while it holds anything that the daemon needs.
 */
#pragma once

#include "daemon/daemon.h"

struct server;

/* Takes the port, and starts no thread. Without `listen` there is no server: *ret stays NULL. */
int server_open(const char *listen, const char *token_file, struct server **ret, struct error *err);
/* Once the daemon has no more windows to close, and before it is freed. */
void server_free(struct server *server);
DEFINE_AUTO_FREE(server)

/* Just before daemon_run(), which alone can end a request for a profile. Accepts NULL. */
int server_start(struct server *server, struct daemon *daemon, struct error *err);
