/* How the memory budget is shared out: each kernel map, and the rest for user space. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FILE_TABLE_ENTRIES 4096

struct memory_needs {
	uint64_t budget; /* 0: sized from the rest */
	size_t cpu_state_bytes;
	size_t sampled_cpus;
	uint64_t samples_per_cpu_second;
	bool uses_rules, whole_machine;
};

struct memory_plan {
	uint32_t buffer_bytes; /* each of the two */
	uint32_t rule_rows;
	uint64_t heap_bytes; /* for open files and the samples */
};

/* The size of the unwind table. */
size_t memory_plan_rule_bytes(const struct memory_plan *plan);

int memory_plan_make(const struct memory_needs *needs, struct memory_plan *plan, struct error *err);
