/* What a runtime provides. See docs/runtimes.md. */
#pragma once

#include "elf/elf_file.h"
#include "runtime/runtime.h"

struct runtime_ops;

/* A stretch of CLOCK_MONOTONIC. */
struct time_span {
	uint64_t first_ns, last_ns;
};

struct detection {
	/* Its loop and addresses, as the file's symbols give them. */
	struct runtime_binding binding;
	uint64_t loop_size; /* for a walker that calls runtime_push_loop_anchor() */
	union runtime_layout layout;
	char *refusal; /* or else why it cannot be walked, to follow "PATH is " in a note */
};

struct sampled_code {
	pid_t pid;
	const struct record *record; /* in the buffer; NULL for an anonymous frame or kept code */
	uint64_t place;		     /* within the record's code, or else the address or word */
	bool is_claimed;	     /* its process has a walker, so it needs no perf map */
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
	/* For kept code. Each of its records and words in a drain, and their end, before any add().
	 */
	void (*learn)(void *state, const struct record *record);
	void (*preview)(void *state, uint64_t word);
	void (*end_preview)(void *state);
	/*
	 * Optional. For a process with anonymous code, whose stacks may never lead to the runtime's
	 * file: returns whether it is the runtime's. It is asked often.
	 */
	bool (*claim)(void *state, pid_t pid);
	void (*share)(void *state, struct runtime_tables *tables); /* optional; after start() */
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
	/* Only a file that exports the marker, or has the section if one is named, is detected. */
	const char *marker, *section;
	/* Fills in a zeroed result. */
	void (*detect)(const struct elf_file *elf, struct detection *found);
	const struct naming_ops *naming;

	/* For copied_code_naming. Without these, the name is CODE_NAME and a place is a line. */
	char *(*name_of)(const struct code_record *code);
	uint32_t (*line_of)(const struct code_record *code, uint32_t place); /* or 0 */
};

#define DECLARE_OPS(KIND, name) extern const struct runtime_ops name##_runtime;
FOR_EACH_RUNTIME(DECLARE_OPS)
#undef DECLARE_OPS
extern const struct runtime_ops perf_map_runtime;

/* A walker names the process's JIT code, so what little it leaves needs no advice about maps. */
void perf_maps_claim(void *state, pid_t pid);

/* By kind. Anonymous code that no walker claims has RUNTIME_NONE, and its names from perf maps. */
extern const struct runtime_ops *const runtime_list[RUNTIME_KINDS];
