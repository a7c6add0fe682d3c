/*
 * A small helper process that forks the workers. A fork of the main process would copy the page
 * tables of a large heap, show the worker all that is in it, and inherit other threads' locks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Call it before any thread, and while the heap is small. Otherwise the first job starts it, as
 * does the next one if this fails or the helper is killed. It ends when we do.
 */
void sandbox_start(void);

struct sandbox_child {
	int socket; /* a stream, and the child's only descriptor */
	uint64_t id;
};

typedef void sandbox_body(int socket, uint64_t argument);

/* False if there is no helper. If the helper cannot fork, the socket is at its end. */
bool sandbox_spawn(sandbox_body *body, uint64_t argument, struct sandbox_child *child);
/* Closes the socket, and kills the child if it still runs. */
void sandbox_kill(const struct sandbox_child *child);
