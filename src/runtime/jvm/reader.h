/*
 * All that reads a JVM's memory. A page may be in swap, or in a file that never answers, so these
 * calls are for a timed_thread. Handing one over costs as much as 20 reads, so they take batches.
 */
#pragma once

#include "runtime/jvm/kept_code.h"
#include "runtime/jvm/processes.h"

struct thread_key {
	uint64_t label, pid;
};

struct era {
	struct kept_code code;
	struct intern threads; /* by thread_key, for when they have ended */
	VECTOR(uint32_t) thread_names;
};

/* Ids of texts, where 0 is none. */
struct line_key {
	uint32_t name, file, line;
};

struct java_frames {
	struct intern texts;
	struct intern frames; /* arrays of line_key, innermost first */
};

/* What one drain asks for. */
struct jvm_batch {
	VECTOR(char) records;
	struct intern words;
	struct intern threads; /* by thread_key */
};

#define NO_JAVA_FRAME UINT32_MAX

struct jvm_reader {
	struct processes processes;
	struct era era, last_era;
	uint64_t next_listing_ns;

	struct jvm_batch batch;
	struct java_frames found;
	VECTOR(uint32_t) word_frames; /* in `found`, for each of the batch's words */
	struct thread_key asked;      /* for the calls that take no batch */
};

void era_deinit(struct era *era);
size_t era_bytes(const struct era *era);

void jvm_batch_deinit(struct jvm_batch *batch);

uint32_t java_frames_add(struct java_frames *frames, const struct java_line *lines, size_t count);
/* Returns how many lines the frame has. They are valid until the next addition. */
size_t java_frames_get(const struct java_frames *frames, uint32_t id,
		       struct java_line lines[MAX_SCOPES]);
void java_frames_deinit(struct java_frames *frames);

/* The last that was read, or NULL. */
const char *jvm_reader_thread_name(const struct jvm_reader *reader, const struct thread_key *key);

/* Whether the batch takes any read of a process. */
bool jvm_reader_will_read(const struct jvm_reader *reader);

/* These take a jvm_reader. */
void jvm_reader_read_batch(void *context);
void jvm_reader_read_thread(void *context);
void jvm_reader_examine_process(void *context);
void jvm_reader_free(void *context);
