/* What a runtime provides. See docs/runtime-internals.md. */
#pragma once

#include "elf/elf_file.h"
#include "runtime/runtime.h"

struct runtime_ops;

/* A stretch of CLOCK_MONOTONIC. */
struct time_span {
	uint64_t first_ns, last_ns;
};

struct detection {
	struct runtime_binding
		binding; /* its loop and addresses, as the file's symbols give them */
	union runtime_layout layout;
	char *refusal; /* or else why it cannot be walked, to follow "PATH is " in a note */
};

struct sampled_code {
	pid_t pid;
	const struct record *record; /* in the buffer; NULL for an anonymous frame */
	uint64_t place;		     /* within the record's code, or else the address */
};

/*
 * How sampled code comes by its name. `state` is the collector's, and starts as a result of
 * start(), when the runtime is first needed. A `segment` belongs to whichever thread resolves it,
 * and may be used alongside the state, but does not outlive it.
 */
struct naming_ops {
	void *(*start)(const struct runtime_ops *runtime);
	void (*stop)(void *state);
	void (*begin_drain)(void *state, struct time_span sampled); /* optional */
	void (*notice)(void *state, pid_t pid);			    /* optional */
	/* Returns a dense index in the open segment. It must not wait, nor keep the record. */
	uint32_t (*add)(void *state, const struct sampled_code *code);
	size_t (*segment_bytes)(const void *state);
	void *(*end_segment)(void *state);

	void (*resolve)(void *segment);
	struct runtime_code (*get)(const void *segment, uint32_t index);
	void (*free_segment)(void *segment);
};

struct runtime_ops {
	enum language language;
	/* An extended pattern for its programs and libraries: a hint to load its walker early. */
	const char *file_names;
	/* Only a file that exports this is given to detect(), which fills in a zeroed result. */
	const char *marker;
	void (*detect)(const struct elf_file *elf, struct detection *found);
	const struct naming_ops *naming;
	/* For copied_code_naming: the line of a place in some code, or 0. */
	uint32_t (*line_of)(const uint8_t *table, size_t size, uint32_t first_line, uint32_t place);
};

#define DECLARE_OPS(KIND, name) extern const struct runtime_ops name##_runtime;
FOR_EACH_RUNTIME(DECLARE_OPS)
#undef DECLARE_OPS
extern const struct runtime_ops perf_map_runtime;

/* By kind. Anonymous code that no walker claims has RUNTIME_NONE, and its names from perf maps. */
extern const struct runtime_ops *const runtime_list[RUNTIME_KINDS];
