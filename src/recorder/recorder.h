/* Turns the samples that the kernel counts into profiles. Commands capture only through this. */
#pragma once

#include "profile/profile.h"
#include "source/sources.h"
#include "target/targets.h"

#define DEFAULT_MAX_STACK 4096
#define MAX_STACK_LIMIT 4096

struct recorder;

struct recorder_options {
	uint64_t max_memory; /* 0: sized from the CPUs and the rate */
	uint64_t quantum_ns; /* of the slices of time; 0: none */
	const char *program; /* that the targets will launch, or NULL */
	struct source_options sources;
	bool strict;
	bool cmdline;
	bool idle;
	bool source_lines; /* look up source lines and inlined frames */
};

enum recorder_pause {
	RECORDER_DEADLINE,
	RECORDER_WOKEN,
	RECORDER_TARGETS_EXITED,
};

struct recorder_progress {
	uint64_t samples, lost;
};

/*
 * Opens the counters and loads the BPF programs. `events` is updated to what the machine can do,
 * with a note on stderr for each replacement. It and `targets` must outlive the recorder.
 */
int recorder_open(const struct recorder_options *options, event_list *events,
		  struct targets *targets, struct recorder **ret, struct error *err);
void recorder_free(struct recorder *recorder);
DEFINE_AUTO_FREE(recorder)

/* Starts sampling, and the command. The profile's clock starts as this returns. */
int recorder_start(struct recorder *recorder, struct error *err);

/* Waits until monotonic_ns() reaches the deadline, `wake_fd` is readable, or the targets exit. */
enum recorder_pause recorder_run(struct recorder *recorder, uint64_t deadline_ns, int wake_fd);

/* Over all events, as of the last drain. */
struct recorder_progress recorder_progress(const struct recorder *recorder);

/*
 * Returns the profile since the start or the last cut, and goes on sampling: every sample is in
 * exactly one, however long this or its caller takes. Anything wrong with it is noted on stderr,
 * advice only once.
 */
struct profile *recorder_cut(struct recorder *recorder);

/* Stops sampling, and makes the last cut. */
struct profile *recorder_finish(struct recorder *recorder);
