/* What to tell a user whose JIT frames have no names. */
#pragma once

#include "runtime/perf_map/jit_process.h"

/* The runtime that a mapped file of this name belongs to, or NULL. */
const struct jit_runtime *jit_runtime_of_file(const char *name);

struct jit_advice {
	unsigned kind; /* below 64: each is given once */
	char *text;    /* or NULL */
};

/* For a process that ran much code which no file lists. */
struct jit_advice jit_advice_for(const struct jit_process *process);
