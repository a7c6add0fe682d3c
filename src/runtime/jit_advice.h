/* What to tell a user whose JIT frames have no names. */
#pragma once

#include "runtime/jit_process.h"

/* The runtime that a mapped file of this name belongs to, or NULL. */
const struct jit_runtime *jit_runtime_of_file(const char *name);

/* Zeroed, it has nothing to say. It says each kind of thing once. */
struct jit_advice {
	uint64_t kinds;
	VECTOR(char *) pending;
};

void jit_advice_deinit(struct jit_advice *advice);

/* For a process that ran much code which no file lists. */
void jit_advice_add(struct jit_advice *advice, const struct jit_process *process);

/* Notes on stderr what has been added. */
void jit_advice_give(struct jit_advice *advice);
