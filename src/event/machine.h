/* What the kernel says about this machine's CPUs and sampling limits. */
#pragma once

#include "base/error.h"
#include "base/parse.h"

/* Each adds to `cpus`. */
int machine_possible_cpus(cpu_list *cpus, struct error *err);
int machine_present_cpus(cpu_list *cpus, struct error *err);
int machine_online_cpus(cpu_list *cpus, struct error *err);

/* kernel.perf_event_max_sample_rate, which the kernel lowers by itself when interrupts are slow. */
uint64_t machine_max_sample_rate(void);
/* kernel.perf_event_max_stack */
uint64_t machine_max_stack(void);

/* On an arm64 kernel without the fix, the instruction that hits one traps for ever. */
bool machine_can_sample_breakpoints(void);
/* Whether the PMU's interrupt also comes while others are off. */
bool machine_pmu_uses_nmi(void);
