/* Runs calls that may block for good, such as reads of a process, so that the caller can go on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void timed_call(void *context);

/* The context is the caller's whenever no call is running. */
struct timed_thread *timed_thread_new(void *context, timed_call *destroy);
/* It does not wait: the context is destroyed now, or when a running call returns. */
void timed_thread_free(struct timed_thread *thread);

/*
 * Only while none is running. Waits for up to `*wait_ns`, which it lowers by the time that it took,
 * and returns whether the call is over.
 */
bool timed_thread_call(struct timed_thread *thread, timed_call *call, uint64_t *wait_ns);
bool timed_thread_is_running(struct timed_thread *thread);
