/* A perf map or a jitdump, followed as it grows or is written anew. */
#pragma once

#include <sys/stat.h>

#include "base/clock.h"
#include "runtime/perf_map/jit_table.h"

#define JIT_MAX_FILE_BYTES (2ULL << 30)
#define JIT_MAX_TABLE_BYTES (256U << 20)
/* Reading one file may take this much CPU time, and a tenth of the time for which it is followed.
 */
#define JIT_MAX_READING_NS (3 * NS_PER_SECOND)
#define JIT_TAIL_BYTES 256

enum jit_problem {
	JIT_FINE,
	JIT_FOREIGN, /* another user's */
	JIT_STALE,   /* older than the process */
	JIT_IRREGULAR,
	JIT_DAMAGED,
	JIT_TOO_LARGE,
	JIT_TOO_SLOW,
	JIT_SHARED, /* with a namesake that runs at the same time */
	JIT_REUSED, /* by a namesake that came later */
	JIT_UNSEEN, /* the process was gone, or closed to us, before we could look */
	JIT_PROBLEM_COUNT,
};

struct jit_file {
	int fd; /* or -1 */
	bool is_dump, shares_our_clock;
	enum jit_problem problem;
	struct jit_table table;

	struct stat seen;
	off_t offset;	       /* of the first byte that is not parsed */
	uint64_t unwritten_ns; /* nothing past `offset` was known to the JIT then */
	uint64_t changed_ns;
	int64_t spare_cpu_ns; /* left for reading, as of `spared_at_ns` */
	uint64_t spared_at_ns;
	/* Of a map's bytes before `offset`, to tell a longer map from another one. */
	uint32_t checksum, tail_checksum;
};

void jit_file_init(struct jit_file *file, bool is_dump);
void jit_file_deinit(struct jit_file *file);

/* Takes over `fd`, as the successor of the file that it had, if any. */
void jit_file_adopt(struct jit_file *file, int fd);

/*
 * Reads what is new. The table may grow by `spare_bytes`. A file that is damaged or past a limit is
 * given up with all its names, since we could not know when they cease to be right.
 */
void jit_file_read(struct jit_file *file, bool writer_gone, size_t spare_bytes);
bool jit_file_given_up(const struct jit_file *file);

/* The latest CLOCK_MONOTONIC time at which it can have been written; negative if before boot. */
int64_t jit_file_written_by(const struct stat *status);
