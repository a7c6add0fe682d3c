/*
 * Names for code that belongs to no file, from perf maps and jitdumps. JITs reuse addresses, and
 * some write their files late. So a sampled address is given an owner, which stands for it over the
 * drains in which its name is not known to change, and owners are named when the profile ends.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "runtime/jit_table.h"

#define JIT_NO_OWNER 0

struct jit_name {
	const char *function; /* NULL if there is none, or more than one is possible */
	uint64_t start;
};

struct jit *jit_new(void);
void jit_free(struct jit *jit);
DEFINE_AUTO_FREE(jit)

/*
 * Call this for each drain, once its samples are collected. `sampled` holds their times, or is zero
 * if they have none.
 */
void jit_begin_drain(struct jit *jit, struct jit_span sampled);

/* Call this for every sample: a process that has just started may be gone by the next drain. */
void jit_notice(struct jit *jit, pid_t pid);

uint32_t jit_owner(struct jit *jit, pid_t pid, uint64_t address);

/*
 * Ends a profile: reads the files once more, names the owners, and notes on stderr what would give
 * more names. Owners and names then last until the next drain begins.
 */
void jit_settle(struct jit *jit);
struct jit_name jit_name(const struct jit *jit, uint32_t owner);
