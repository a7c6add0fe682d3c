/*
 * Reading JITs' files, which can take seconds, on a thread of its own. JITs reuse addresses and
 * some write their files late, so sampled code is kept with its times, and named when its segment
 * or its process has ended.
 */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"
#include "runtime/perf_map/jit_advice.h"

/* A process and its files. Until the reader is first asked about it, it is the collector's alone.
 */
struct jit_source {
	atomic_uint references;
	uint64_t wanted_drain, read_drain; /* under the reader's lock */

	pthread_mutex_t lock; /* of the rest */
	struct jit_process process;
	bool is_final; /* its pid may be another process's by now */
	uint64_t next_inspection_ns, inspection_gap_ns;
};

/* An address, over the drains in which its name is not known to change. */
struct jit_version {
	uint64_t address;
	struct time_span span;
	uint64_t drain; /* the last one */
	uint64_t uses;
	uint64_t start;
	struct runtime_line line; /* without a function if it has no name */
};

/* One process's code in one segment. It is the collector's until either ends. */
struct jit_batch {
	atomic_uint references;
	pthread_mutex_t lock;
	struct jit_source *source; /* NULL once it is named, or if it cannot be */
	VECTOR(struct jit_version) versions;
	struct intern names;
	struct jit_advice advice;
};

struct jit_reader {
	atomic_size_t table_bytes;
	struct thread thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	VECTOR(struct jit_job) jobs;
	bool stopping;
};

void jit_reader_init(struct jit_reader *reader);
void jit_reader_deinit(struct jit_reader *reader);

struct jit_source *jit_source_new(pid_t pid, const struct task_stat *stat);
void jit_source_release(struct jit_reader *reader, struct jit_source *source);

struct jit_batch *jit_batch_new(struct jit_source *source_or_null);
void jit_batch_release(struct jit_reader *reader, struct jit_batch *batch);
/* Reads the files once more, on the caller's thread, unless the batch is named already. */
void jit_batch_name(struct jit_reader *reader, struct jit_batch *batch);

/* Has the files read as they are now. False if an earlier request is still to be met. */
bool jit_reader_request(struct jit_reader *reader, struct jit_source *source, uint64_t drain);
/* Whether that request was met by the deadline, which is on CLOCK_MONOTONIC. */
bool jit_reader_wait(struct jit_reader *reader, struct jit_source *source, uint64_t deadline_ns);

/* For a process that has ended: names its batch, and takes over the reference to the source. */
void jit_reader_finish(struct jit_reader *reader, struct jit_source *source,
		       struct jit_batch *batch_or_null);
