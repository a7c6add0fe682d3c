/* What loading a sampler and running it share. */
#pragma once

#include "loader/memory_plan.h"
#include "loader/sampler.h"
#include "settings.h"

struct shared_map {
	char *bytes;
	size_t value_size, size;
};

struct sampler {
	struct sampler_bpf *skeleton;
	struct ring_buffer *doorbell;
	struct memory_plan plan;
	uint32_t cpu_count, state_count;
	size_t event_count;
	int program_fds[MAX_EVENTS];
	VECTOR(int) tracepoint_fds;
	int sweep_link_fd; /* if blocked time is tracked */
	int inspect_fd, files_fd;
	struct shared_map cpus, buffers, rules;
	struct control *control;
	struct inspection *inspection;
};

struct cpu_ledger *sampler_ledger(const struct sampler *sampler, uint32_t state);

/* Looks one of our own addresses up as a sample would, into sampler->inspection. */
bool sampler_inspect(struct sampler *sampler, const void *address);
