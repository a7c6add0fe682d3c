/* What loading a sampler and running it share. */
#pragma once

#include "loader/memory_plan.h"
#include "loader/sampler.h"
#include "loader/walkers.h"
#include "settings.h"

struct shared_map {
	char *bytes;
	size_t value_size, size;
};

struct sampler {
	struct sampler_bpf *skeleton;
	struct ring_buffer *wakeups;
	struct memory_plan plan;
	uint32_t cpu_count, state_count;
	size_t event_count;
	int program_fds[MAX_EVENTS];
	VECTOR(int) tracepoint_fds;
	struct walkers walkers;
	struct probe_hooks *probes;
	int inspect_fd, files_fd, label_sources_fd, btf_fd;
	struct shared_map cpus, buffers, rules;
	struct control *control;
	struct inspection *inspection;
	struct runtime_tables *runtime_tables;
};

struct cpu_counters *sampler_counters(const struct sampler *sampler, uint32_t state);

/* Looks one of our own addresses up as a sample would, into sampler->inspection. */
bool sampler_inspect(struct sampler *sampler, const void *address);
