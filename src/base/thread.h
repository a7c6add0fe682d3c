#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

/* A zeroed one has not been started. */
struct thread {
	pthread_t id;
	bool running; /* started, and not joined yet */
};

typedef void *thread_body(void *context);

int thread_start(struct thread *thread, thread_body *run, void *context, struct error *err);

/* For work that the caller does itself if this fails. The thread takes no signals. */
bool thread_start_helper(struct thread *thread, thread_body *run, void *context);

/* Does nothing unless it is running. */
void thread_join(struct thread *thread);

/*
 * Makes the calling thread at least this nice. A thread inherits the raised priority of the one
 * that drains the samples, and must not compete with it.
 */
void thread_step_back(int niceness);
