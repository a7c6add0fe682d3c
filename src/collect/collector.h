/*
 * The thread that drains: it swaps the buffers, opens new files, loads rules and adds up. It names
 * nothing and waits for nobody, so nothing else that the program does can cost a sample.
 */
#pragma once

#include "collect/segment.h"
#include "loader/sampler.h"

/* All of these must outlive the collector's thread, and only the collector may use them meanwhile.
 */
struct collector_options {
	const event_list *events;
	struct sampler *sampler;
	struct counters *counters;
	struct kernel_code *kernel;
	struct file_listener listener;
	uint64_t quantum_ns;
};

struct collector_progress {
	uint64_t samples, lost; /* in the open segment */
	uint64_t without_rules; /* samples that met code whose rules were not loaded, ever */
};

/* NULL if there can be no more threads. */
struct collector *collector_start(const struct collector_options *options);
/* The listener gets all files as closed. */
void collector_free(struct collector *collector);

/* Drains now. */
void collector_catch_up(struct collector *collector);

/* Starts sampling. The segment's time runs from now. */
int collector_enable(struct collector *collector, struct error *err);
/* Stops sampling, and forgets the samples, but not the rules that they needed. */
void collector_discard(struct collector *collector);

struct collector_progress collector_progress(struct collector *collector);

/*
 * Closes the open segment, passes it to `hand_over` before any later file is closed, and goes on
 * with a new one. After the last, the thread has ended and the sampler and counters are not used
 * again.
 */
void collector_cut(struct collector *collector, bool is_last,
		   void (*hand_over)(void *context, struct segment *segment), void *context);

/* Closed segments count towards the budget until this is called. */
void collector_release_segment(struct collector *collector);
