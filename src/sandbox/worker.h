/*
 * Runs a job in another process. That is the only way to bound a library's time and memory, to
 * survive a mapped file being cut short, and to get all of the memory back. Any thread may call it,
 * but a job may not.
 */
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "base/vector.h"
#include "sandbox/message.h"
#include "sandbox/sandbox.h"

typedef VECTOR(char) byte_vector;

/* All that a job gets: it sees none of the caller's memory. */
struct worker_input {
	const void *bytes; /* followed by a NUL in the worker */
	size_t size;
	int fds[MESSAGE_FDS]; /* or -1 */
};

/* Keeps one process for a series of jobs that cost less than a fork, and have the same limits. */
struct worker {
	pthread_mutex_t lock;
	struct sandbox_child process;
	uint32_t jobs_done; /* 0 if there is no process */
	uid_t author;
};

#define WORKER_INITIALIZER                        \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct worker_job {
	void (*run)(const struct worker_input *input, FILE *out);
	struct worker_input input;
	uint64_t deadline_ns;
	uint64_t cpu_ns; /* 0: no limit */
	/* Unless this is 0 the job is confined: it has no privileges, and can open nothing. */
	uint64_t memory_bytes;

	struct worker *worker; /* NULL: a process of its own */
	uid_t author;	       /* of the input; a process serves only one */
};

enum worker_result {
	WORKER_DONE,
	WORKER_LATE,
	WORKER_FAILED, /* it crashed, or ran into a limit */
	WORKER_UNAVAILABLE,
};

/* Replaces `output` with what the job writes. Distrust it like the job's input. */
enum worker_result worker_run(const struct worker_job *job, byte_vector *output);
