/* The threads and address spaces of a perf.data file, as its records change them. */
#pragma once

#include "base/intern.h"
#include "frame.h"

#define KERNEL_PID (-1)

/* Sorted, and none overlaps another. A forked child shares its parent's until either changes. */
struct address_map {
	VECTOR(struct code_mapping) mappings;
	size_t users;
};

/* A zeroed one is empty. */
struct perf_tasks {
	struct intern tids, pids, comms;
	VECTOR(uint32_t) comm_of_thread;
	VECTOR(struct address_map *) map_of_process;
	size_t mapping_count;
};

void perf_tasks_deinit(struct perf_tasks *tasks);

void perf_tasks_set_comm(struct perf_tasks *tasks, int32_t tid, const char *comm);
/* An id in `comms`. */
uint32_t perf_tasks_comm(struct perf_tasks *tasks, int32_t tid);
void perf_tasks_inherit_comm(struct perf_tasks *tasks, int32_t tid, int32_t parent_tid);

void perf_tasks_inherit_map(struct perf_tasks *tasks, int32_t pid, int32_t parent_pid);
void perf_tasks_clear_map(struct perf_tasks *tasks, int32_t pid);
/* It replaces what it overlaps. False past the limits. */
bool perf_tasks_add_mapping(struct perf_tasks *tasks, int32_t pid, struct code_mapping mapping);
const struct address_map *perf_tasks_map(struct perf_tasks *tasks, int32_t pid);

/* FRAME_UNKNOWN if nothing is mapped there. */
uint64_t address_map_frame(const struct address_map *map, uint64_t address);
