/*
 * A program whose profile is known: one function causes an event at one instruction, three times as
 * often for one caller as for another. All is known by address, as bpfprof may have no symbols.
 */
#pragma once

#include <stdint.h>

#define WORKLOAD_HEAVY_PERCENT 75

enum workload_kind {
	WORKLOAD_DIVIDE, /* time, cycles and instructions */
	WORKLOAD_BRANCH,
	WORKLOAD_FAULT,
	WORKLOAD_STORE,	  /* to workload_watched() */
	WORKLOAD_SYSCALL, /* getppid */
	WORKLOAD_SLEEP,
};

enum workload_caller {
	CALLER_HEAVY,
	CALLER_LIGHT,
	CALLER_COUNT,
};

/* Offsets in our own file, as a profile's frames have them. */
struct workload_places {
	uint64_t calls[CALLER_COUNT];	    /* where each caller calls the function */
	uint64_t outer_calls[CALLER_COUNT]; /* where each is called itself */
	uint64_t cause, next; /* the instruction, and the one that runs after it; or 0 */
};

struct workload_places workload_places(enum workload_kind kind);
const void *workload_watched(void);

/* Runs in the calling thread for about so long. */
void workload_run(enum workload_kind kind, uint64_t ns);
