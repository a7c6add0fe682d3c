/* From a drained buffer into the tally, finishing the walks that BPF could not. */
#pragma once

#include "collect/aggregate.h"
#include "collect/cgroups.h"
#include "collect/files.h"
#include "kernel/kernel_code.h"
#include "runtime/jit.h"

struct intake {
	const event_list *events;
	struct files *files;
	struct kernel_code *kernel;
	struct jit *jit;
	struct cgroups *cgroups;
	struct tally *tally;
};

/* Returns how many of the samples had met code without rules. */
size_t intake_buffer(const struct intake *intake, const struct buffer *buffer);
