/* OpenTelemetry's process context: a protobuf message that a process points to from a named
 * mapping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/vector.h"

struct process_context {
	uint64_t published_ns;
	char *service;	     /* or NULL */
	bool has_threads;    /* they publish contexts, in a form that we know */
	VECTOR(char *) keys; /* of their attributes */
};

bool is_process_context_mapping(const char *name);

/* Any bytes are safe to pass, and what does not decode is left out. */
struct process_context *process_context_parse(const uint8_t *bytes, size_t size);

/* NULL if there is none, it is being written, or it was still published at `known_ns`. */
struct process_context *process_context_read(int memory_fd, uint64_t address, uint64_t known_ns);

void process_context_free(struct process_context *context);
DEFINE_AUTO_FREE(process_context)
