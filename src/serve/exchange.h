/* One request and its answer, as the routes see them. */
#pragma once

#include <stdatomic.h>

#include "daemon/daemon.h"
#include "serve/clients.h"
#include "serve/gate.h"
#include "serve/microhttpd.h"
#include "serve/token.h"

#define TEXT_TYPE "text/plain; charset=utf-8"
#define HTML_TYPE "text/html; charset=utf-8"
#define JSON_TYPE "application/json"
#define BINARY_TYPE "application/octet-stream"

#define STATUS_LIMIT 600

/* What all requests share. */
struct server_state {
	struct microhttpd mhd;
	struct token token;
	struct daemon *daemon;
	struct window_sums *sums;
	uint64_t start_time_ns;
	struct gate reports, timelines, series;
	struct activities *activities;		    /* for whoever is past the gate of timelines */
	atomic_uint_fast64_t answers[STATUS_LIMIT]; /* by status */
};

struct header {
	const char *name;
	char *value;
};

struct exchange {
	struct server_state *site;
	struct client *client;
	struct MHD_Connection *connection;
	const char *method, *path;

	unsigned int status;
	const char *type;
	VECTOR(struct header) headers;
	FILE *body;
};

/*
 * A failure is answered with its message, under the status that the route set or else one that fits
 * the error.
 */
typedef int route_handler(struct exchange *exchange, struct error *err);

#define refuse(exchange, http_status, err, ...) \
	((exchange)->status = (http_status), error_set(err, 0, __VA_ARGS__))

/* NULL if it is missing. */
static inline const char *exchange_header(const struct exchange *exchange, const char *name)
{
	return exchange->site->mhd.lookup_connection_value(exchange->connection, MHD_HEADER_KIND,
							   name);
}

/* NULL if it is missing. */
static inline const char *exchange_argument(const struct exchange *exchange, const char *name)
{
	return exchange->site->mhd.lookup_connection_value(exchange->connection,
							   MHD_GET_ARGUMENT_KIND, name);
}

/* Takes over `value`. */
static inline void exchange_add_header(struct exchange *exchange, const char *name, char *value)
{
	vector_push(&exchange->headers, (struct header){ name, value });
}
