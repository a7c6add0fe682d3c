/*
 * What open connections may hold: places, time and the memory of their answers. Each carries one
 * request. The library's own time-out counts only silence, which a trickle of bytes would defeat.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/vector.h"

#define MAX_CLIENTS 48
#define REQUEST_SECONDS 5
#define ANSWER_SECONDS 60
#define MAX_ANSWER_BYTES (64 << 20) /* of all clients together */

struct clients;

struct client {
	struct clients *all; /* NULL while the place is free */
	int fd;
	bool has_asked;
	uint64_t deadline_ns;
	VECTOR(char) answer;
};

struct clients *clients_new(void);
void clients_free(struct clients *clients);

/* Cuts off those whose time is up, until clients_stop(). */
void clients_watch(struct clients *clients);
void clients_stop(struct clients *clients);

/* NULL if there is no place. Before that, those who have long been silent are cut off. */
struct client *client_arrive(struct clients *clients, int fd);
/* Before its descriptor is closed. Accepts NULL. */
void client_leave(struct client *client);

/* The time from one to the other is ours, and does not count. */
void client_has_asked(struct client *client);
void client_is_answered(struct client *client);

/* Whether anybody still waits for the answer. */
bool client_is_there(const struct client *client);

/* A stream that replaces `answer`, and fails once all answers would pass MAX_ANSWER_BYTES. */
FILE *client_open_answer(struct client *client);
