/* From a drained buffer into the aggregate, finishing the walks that BPF could not. */
#pragma once

#include "collect/aggregate.h"
#include "collect/cgroups.h"
#include "event/event.h"
#include "kernel/kernel_code.h"
#include "runtime/runtime.h"
#include "unwind/copied_stack.h"

/* Files are told apart by their numbers modulo this, so some may pass for used. */
#define FILE_USE_SLOTS 16384

struct decoder {
	const event_list *events;
	struct kernel_code *kernel;
	struct runtimes *runtimes;
	struct cgroups *cgroups;
	struct publishers *publishers; /* or NULL */
	struct aggregate *aggregate;
	uint32_t first_slice; /* of the aggregate, as BPF numbers them */
	rule_finder *find_rule;
	void *rule_context;
	/* Each file with a frame in the buffer gets `now` in its slot of `last_use`. */
	uint32_t *last_use, now;
};

/* Returns how many of the samples had met code without rules. */
size_t decode_buffer(const struct decoder *decoder, const struct buffer *buffer);
