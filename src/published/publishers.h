/*
 * Finds the sampled processes that publish labels, and tells BPF where they keep them. That takes
 * their memory's locks, so it has a thread of its own, and the collector never waits for it.
 */
#pragma once

#include "loader/sampler.h"
#include "published/process_context.h"

struct publishers *publishers_new(struct sampler *sampler);
/* After this the sampler is not used, and what has been found can still be looked up. */
void publishers_stop(struct publishers *publishers);
void publishers_free(struct publishers *publishers);

/* For each process in each drain. */
void publishers_notice(struct publishers *publishers, pid_t pid);

/* NULL if it is unknown. Either way, call publishers_unlock() when done with it. */
const struct process_context *publishers_lock_context(struct publishers *publishers, pid_t pid,
						      uint64_t stack_start);
void publishers_unlock(struct publishers *publishers);
