/* Looking at one process for labels that it publishes. Any of it may wait for the process's memory.
 */
#pragma once

#include <sys/types.h>

#include "label_sources.h"
#include "published/process_context.h"

#define THREAD_CONTEXT_SYMBOL "otel_thread_ctx_v1"

/* What has been found in one program that a process runs. It starts zeroed. */
struct inspection_state {
	struct label_source source;
	unsigned int go_minor;
	uint64_t context_address, context_ns;
	bool has_threads; /* they publish, whether or not we have found where */
};

void inspect_program(pid_t pid, struct inspection_state *state);

/* Returns the process context if it is new or has changed. Only `searches` reads the mappings. */
struct process_context *inspect_contexts(pid_t pid, struct inspection_state *state, bool searches);
