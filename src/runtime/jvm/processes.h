/* Finding HotSpot in processes, and telling the walker of them. */
#pragma once

#include <sys/types.h>

#include "runtime/jvm/vm.h"

enum process_state {
	PROCESS_OTHER, /* so far */
	PROCESS_STARTING,
	PROCESS_REFUSED,
	PROCESS_JVM,
};

struct process {
	pid_t pid;
	enum process_state state;
	uint64_t first_try_ns, next_try_ns;
	unsigned int drains_since_exit;
	struct jvm_process *slot; /* or NULL; only processes_publish() follows it */
	char comm[16];		  /* which threads have until they are named */
	struct vm vm;
};

/* Zeroed, it is empty. */
struct processes {
	struct block_cache *cache;
	struct intern pids;
	VECTOR(struct process) list;
	struct intern notes;
	uint32_t notes_given;
};

static inline bool process_is_walked(const struct process *process)
{
	return process->state == PROCESS_JVM && !process->drains_since_exit;
}

void processes_deinit(struct processes *processes);

/* These two read processes. */
void processes_begin_drain(struct processes *processes);
/*
 * Looks at a process, unless it has lately. `hint` is an address in HotSpot's code, or 0 if the
 * process may have none.
 */
void processes_examine(struct processes *processes, pid_t pid, uint64_t hint);

/* Whether processes_examine() would look at it without a hint. */
bool processes_is_due(const struct processes *processes, pid_t pid);
/* Even one that is starting, or that we cannot read. */
bool processes_has_jvm(const struct processes *processes, pid_t pid);

/* Tells the walker what has changed. */
void processes_publish(struct processes *processes, struct runtime_tables *tables);

/* NULL unless it is a JVM that is being walked. Valid until the next call of the above. */
const struct process *processes_find(const struct processes *processes, pid_t pid);

/* Has the walker send all code again. */
void processes_reseed(struct processes *processes);
