/*
 * The one model between capture and every output. A profile never changes once it is built
 * (profile/builder.h), and all its strings are valid UTF-8, never NULL, and "" where unknown.
 * Numbers that name a mapping, function, frame, stack or task are indexes into the profile's
 * arrays.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_MARKER, /* not code: a frame such as [truncated] */
};

/* The names of markers. Folded stacks have only these to know them by. */
#define TRUNCATED_NAME "[truncated]"
#define STACK_UNAVAILABLE_NAME "[stack unavailable]"
#define SLEEPING_NAME "[sleeping]"
#define UNINTERRUPTIBLE_NAME "[uninterruptible]"
#define RUNNABLE_NAME "[runnable]"

/* One file, or one stretch of code that has none, such as [vdso] or [kernel.kallsyms]. */
struct profile_mapping {
	const char *path;     /* reports show its last component */
	const char *build_id; /* in hexadecimal */
	enum code_kind kind;
	/* Of the file, to tell later whether it has changed; 0 if unknown. */
	uint64_t size, mtime_ns;
};

struct profile_function {
	const char *name;     /* demangled; "[file+0x...]" for code without a symbol */
	const char *raw_name; /* as in the symbol table */
	const char *file;
};

struct profile_line {
	uint32_t function;
	uint32_t line; /* 0 if unknown */
};

/* One instruction. For a caller it is the call's last byte, not the return address. */
struct profile_frame {
	uint64_t address; /* an offset in the file; an address in kernel and JIT code */
	uint32_t mapping;
	uint32_t line_count; /* at least 1 */
	/* Innermost first: all but the last were inlined into the next. */
	const struct profile_line *lines;
};

struct profile_stack {
	const uint32_t *frames; /* leaf first */
	uint32_t depth;		/* at least 1 */
};

#define TASK_UNKNOWN (-1)

/* Who ran, and where. */
struct profile_task {
	int32_t pid, tid, cpu;
	const char *comm;
	const char *cgroup;
	/* The systemd unit and the container's id. If NULL, the builder reads them from `cgroup`.
	 */
	const char *unit, *container;
};

/* All the samples of one event with the same task and stack. */
struct profile_sample {
	uint32_t task;
	uint32_t stack;
	uint64_t count;
	uint64_t weight; /* the sum of their periods */
};

struct profile_tally {
	const char *reason;
	uint64_t count;
};

/* What the recorder knows of an event beside its samples. */
struct profile_event_info {
	const char *name;	/* the event that was really used, such as "cpu-clock" */
	const char *requested;	/* as the user wrote it */
	bool replaced;		/* the machine could not do what was requested */
	const char *unit;	/* of weights: "nanoseconds" or "count" */
	const char *attributes; /* those of its perf event, as evlist -v shows them */
	uint32_t precise_ip;
	bool counts_unknown; /* its input held only weights, so its samples' counts are 0 */
	bool has_stacks;     /* false under --call-graph no */

	uint64_t taken; /* samples that passed the filter, counted apart from those reported */
	uint64_t truncated;

	bool unsupported; /* only in stat: the machine has no such counter */
	double scale;	  /* only in stat: unless 0, `count` times this is so many of `unit` */
	uint64_t count;	  /* the counter's own reading */
	uint64_t enabled_ns, running_ns;
	uint64_t throttled; /* how often the kernel stopped the event for sampling too fast */
	uint64_t unsampled; /* the part of `count` that no sample stands for */

	bool has_times;
	uint64_t first_time_ns, last_time_ns; /* CLOCK_MONOTONIC */
};

struct profile_event {
	struct profile_event_info info;
	const struct profile_sample *samples;
	size_t sample_count;
	uint64_t reported; /* the sum of the samples' counts */
	uint64_t weight;   /* the sum of their weights */

	const struct profile_tally *losses; /* taken = reported + these */
	size_t loss_count;
	const struct profile_tally *walk_ends; /* why each reported sample's stack walk ended */
	size_t walk_end_count;
};

/* What the targets used while they were sampled. */
struct profile_cpu_time {
	bool known;
	uint64_t user_ns, system_ns;
};

struct profile {
	uint64_t start_time_ns; /* since the Unix epoch */
	uint64_t duration_ns;
	struct profile_cpu_time cpu_time;

	const struct profile_event *events;
	const struct profile_mapping *mappings;
	const struct profile_function *functions;
	const struct profile_frame *frames;
	const struct profile_stack *stacks;
	const struct profile_task *tasks;
	uint32_t event_count, mapping_count, function_count, frame_count, stack_count, task_count;
};

void profile_free(struct profile *profile);
DEFINE_AUTO_FREE(profile)
