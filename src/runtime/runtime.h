/*
 * Code that no binary names: an interpreter's, and a JIT's. The collector turns each such frame
 * into an id without waiting for any file, and the symbolizer names the ids of a closed segment.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "profile/profile.h"
#include "runtime_records.h"

struct runtime_line {
	const char *function;
	const char *file; /* or NULL */
	uint32_t line;	  /* or 0 */
};

/* Its pointers last as long as the runtime_codes. */
struct runtime_code {
	enum language language;
	bool is_interpreted; /* or else it is a JIT's machine code */
	const char *object;  /* the source file, "[jit]", or "[anon]" if it has no name */
	uint64_t address;    /* of interpreted code, its line */
	uint64_t start;	     /* of the function, if it is named machine code */
	size_t line_count;   /* 0 if it has no name */
	const struct runtime_line *lines; /* innermost first */
};

/* A mask of 1 << kind: what a command, or a running process if `pid` is not 0, will likely need. */
uint32_t runtimes_expected(const char *program_path, pid_t pid);

/* The collector's side: one thread at a time. */

/* `shared` is what the BPF programs see as `runtime_tables`. Only runtimes_detect() writes it. */
struct runtimes *runtimes_new(struct runtime_tables *shared);
/* Closed segments stay valid. */
void runtimes_free(struct runtimes *runtimes);
DEFINE_AUTO_FREE(runtimes)

/*
 * For each file that gets a number. False, with `found` zeroed, for nearly all. A version that we
 * cannot walk gets a note.
 */
bool runtimes_detect(struct runtimes *runtimes, int fd, const char *path, uint32_t number,
		     struct runtime_binding *found);

/* Whether a native frame is in the loop of an interpreter that was detected with a loop_size. */
bool runtimes_is_loop(const struct runtimes *runtimes, uint64_t frame);

/* The times are those of the buffer's first and last sample, or 0 if unknown. */
void runtimes_begin_drain(struct runtimes *runtimes, const char *buffer_bytes, uint64_t first_ns,
			  uint64_t last_ns);

/* For each process in each drain: one that has just started may be gone by the next. */
void runtimes_notice(struct runtimes *runtimes, pid_t pid);

/* Whether the next three must have the buffer's RECORD_CODE records and its frames first. */
bool runtimes_learn_first(const struct runtimes *runtimes);
void runtimes_learn(struct runtimes *runtimes, const struct record *record);
void runtimes_preview(struct runtimes *runtimes, const uint64_t *words, size_t count);
void runtimes_end_preview(struct runtimes *runtimes);

/* From now on, processes with anonymous code are searched for a runtime. */
void runtimes_allow_claims(struct runtimes *runtimes);
/* A mask of 1 << kind: those that were found in that way. */
uint32_t runtimes_claimed(const struct runtimes *runtimes);

/* The state of a runtime's naming_ops, for its labels. */
void *runtimes_state(struct runtimes *runtimes, enum runtime_kind kind);

/*
 * `word` is a frame with FRAME_ANONYMOUS, or a code word of this drain's buffer. Ids are dense, and
 * code keeps its id through a segment for as long as its name is known not to change.
 */
uint32_t runtimes_code(struct runtimes *runtimes, pid_t pid, uint64_t word);

size_t runtimes_segment_bytes(const struct runtimes *runtimes);
struct runtime_codes *runtimes_end_segment(struct runtimes *runtimes);

/* The symbolizer's side: any thread, while the collector goes on. */

/* May read files, and gives the notes. Call it once, before runtime_codes_get(). */
void runtime_codes_resolve(struct runtime_codes *codes);
struct runtime_code runtime_codes_get(const struct runtime_codes *codes, uint32_t id);
void runtime_codes_free(struct runtime_codes *codes);
DEFINE_AUTO_FREE(runtime_codes)
