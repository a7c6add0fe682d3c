/* Lets one request through at a time, so that their memory does not add up. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "serve/clients.h"

#define MAX_AT_GATE 8
#define MAX_GATE_SECONDS 30

struct gate {
	pthread_mutex_t lock;
	atomic_uint wanting;
};

#define GATE_INITIALIZER                          \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

/* Fails with EBUSY if too many wait, or for too long; with ECANCELED if the client has gone. */
int gate_enter(struct gate *gate, const struct client *client, struct error *err);
void gate_leave(struct gate *gate);
