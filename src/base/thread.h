#pragma once

#include <pthread.h>
#include <stdbool.h>

/* For work that the caller does itself if this fails. The thread takes no signals. */
bool thread_start_helper(pthread_t *thread, void *(*run)(void *context), void *context);
