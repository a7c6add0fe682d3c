/*
 * Runs a job in a child process. That is the only way to bound a library's time and memory, to
 * survive a mapped file being cut short, and to get all of the memory back.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

typedef VECTOR(char) byte_vector;

struct worker_job {
	void (*run)(void *context, FILE *out);
	void *context;
	uint64_t deadline_ns;

	/* A confined job has only these files and no privileges, and is held to these limits. */
	bool confined;
	int fds[3]; /* or -1 */
	unsigned int cpu_seconds;
	uint64_t memory_bytes;
};

enum worker_result {
	WORKER_DONE,
	WORKER_LATE,
	WORKER_FAILED, /* it crashed, ran into a limit, or could not be started */
};

/* Appends what the job writes to `output`. Distrust it like the job's input. */
enum worker_result worker_run(const struct worker_job *job, byte_vector *output);
