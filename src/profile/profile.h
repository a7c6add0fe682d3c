/*
 * The one model between capture and every output. A profile never changes once it is built
 * (profile/builder.h), and all its strings are valid UTF-8, never NULL, and "" where unknown.
 * Numbers that name a mapping, function, frame, node or label set are indexes into the profile's
 * arrays.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/prefix_tree.h"
#include "elf/code_segment.h"
#include "profile/event_desc.h"
#include "profile/slices.h"

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_MARKER,	  /* not code: a frame such as [truncated] */
	CODE_INTERPRETED, /* a function of a script: its mapping is the source file */
};

enum language {
	LANGUAGE_NONE, /* native code, or unknown */
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_RUBY,
	LANGUAGE_PHP,
	LANGUAGE_PERL,
};

/* The names of markers. Folded stacks have only these to know them by. */
#define TRUNCATED_NAME "[truncated]"
#define STACK_UNAVAILABLE_NAME "[stack unavailable]"
#define SLEEPING_NAME "[sleeping]"
#define UNINTERRUPTIBLE_NAME "[uninterruptible]"
#define RUNNABLE_NAME "[runnable]"
/* The leaf of a thread that runs a virtual machine's code. */
#define GUEST_NAME "[guest]"
#define FOLDED_NAME "[folded]" /* a leaf in place of callees that there was no room for */

/* One file, or one stretch of code that has none, such as [vdso] or [kernel.kallsyms]. */
struct profile_mapping {
	const char *path;     /* reports show its last component */
	const char *build_id; /* in hexadecimal */
	enum code_kind kind;
	/* Of the file, to tell later whether it has changed; 0 if unknown. */
	uint64_t size, mtime_ns;
	enum language language;
	struct code_segment code; /* it does not tell mappings apart */
};

struct profile_function {
	const char *name;     /* demangled; "[file+0x...]" for code without a symbol */
	const char *raw_name; /* as in the symbol table */
	const char *file;
	uint32_t start_line; /* 0 if unknown */
};

struct profile_line {
	uint32_t function;
	uint32_t line;		/* 0 if unknown */
	uint32_t discriminator; /* as in DWARF */
};

/* One instruction. For a caller it is the call's last byte, not the return address. */
struct profile_frame {
	uint64_t address; /* an offset in the file; an address in kernel and JIT code */
	uint32_t mapping;
	uint32_t line_count; /* at least 1 */
	/* Innermost first: all but the last were inlined into the next. */
	const struct profile_line *lines;
};

#define TASK_UNKNOWN (-1)
/* Of one sample. Readers refuse more. */
#define MAX_LABELS 256

/* Something that is known of a sample, such as who ran, and where (profile/labels.h). */
struct profile_label {
	const char *key;
	const char *text; /* NULL for a number, and never "" */
	int64_t number;
	const char *unit; /* of the number */
};

struct profile_label_set {
	const uint32_t *labels; /* sorted by key; another tool's may repeat one */
	uint32_t count;
};

/* All the samples of one event with the same labels and stack. */
struct profile_sample {
	uint32_t labels; /* a label set */
	uint32_t stack;	 /* the node of its leaf */
	uint64_t count;
	uint64_t weight; /* the sum of their periods */
};

struct reason_count {
	const char *reason;
	uint64_t count;
};

/* The sampling period that another tool's file stated. */
struct stated_period {
	char type[64], unit[32]; /* "" if there was none */
	int64_t value;
};

/* What the recorder knows of an event beside its samples. */
struct profile_event_info {
	const char *name;	/* the event that was really used, such as "cpu-clock" */
	const char *requested;	/* as the user wrote it */
	bool replaced;		/* the machine could not do what was requested */
	const char *unit;	/* of weights: "nanoseconds" or "count" */
	const char *attributes; /* those of its perf event, as evlist -v shows them */
	struct event_desc desc; /* if its `base` is NULL, the builder derives it from the names */
	struct stated_period period;
	uint32_t precise_ip;
	bool counts_unknown; /* its input held only weights, so its samples' counts are 0 */
	bool has_stacks;     /* false under --call-graph no */

	uint64_t taken; /* samples that passed the filter, counted apart from those reported */
	uint64_t truncated;
	uint64_t folded; /* samples that end in [folded], to stay within the memory budget */

	bool unsupported; /* only in stat: the machine has no such counter */
	double scale;	  /* only in stat: unless 0, `count` times this is so many of `unit` */
	uint64_t count;	  /* the counter's own reading */
	uint64_t enabled_ns, running_ns;
	uint64_t throttled; /* how often the kernel stopped the event for sampling too fast */
	uint64_t unsampled; /* the part of `count` that no sample stands for */
	uint64_t idle;	    /* the part of `count` that was left out as the idle task's */

	bool has_times;
	uint64_t first_time_ns, last_time_ns; /* CLOCK_MONOTONIC */
};

struct profile_event {
	struct profile_event_info info;
	const struct profile_sample *samples;
	size_t sample_count;
	/* If the profile has a quantum: by sample, then by time. Each sample's add up to it. */
	const struct profile_slice *slices;
	size_t slice_count;
	uint64_t reported; /* the sum of the samples' counts */
	uint64_t weight;   /* the sum of their weights */

	const struct reason_count *losses; /* taken = reported + these */
	size_t loss_count;
	const struct reason_count *walk_ends; /* why each reported sample's stack walk ended */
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
	struct slicing slicing;

	const struct profile_event *events;
	const struct profile_mapping *mappings;
	const struct profile_function *functions;
	const struct profile_frame *frames;
	/*
	 * The stacks, as a prefix tree of frames (profile/stacks.h). A parent's index is below its
	 * children's. Two nodes may be equal, and some may belong to no sample.
	 */
	const struct tree_node *nodes;
	const struct profile_label *labels;
	const struct profile_label_set *label_sets;
	uint32_t event_count, mapping_count, function_count, frame_count, node_count;
	uint32_t label_count, label_set_count;
	size_t bytes; /* roughly the memory that it uses */
};

static inline bool profile_has_samples(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (profile->events[i].sample_count)
			return true;
	}
	return false;
}

/* Where its last slice ends; 0 without any. */
static inline uint64_t profile_slices_end_ns(const struct profile *profile)
{
	uint64_t end = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		uint32_t last =
			slices_end(profile->events[i].slices, profile->events[i].slice_count);

		end = last > end ? last : end;
	}
	return end * profile->slicing.quantum_ns;
}

/*
 * The one change to a profile, for before it is shown: it gets the mappings, functions and frames
 * of `code`, which it takes over. `frames` has one of those for each of its own.
 */
void profile_replace_code(struct profile *profile, struct profile *code, const uint32_t *frames);

void profile_free(struct profile *profile);
DEFINE_AUTO_FREE(profile)
