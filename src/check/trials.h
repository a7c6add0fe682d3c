/* Checks that use the same code as a real run, on our own process. */
#pragma once

#include "base/error.h"

/* Loads the BPF programs, and waits for a sample of `event`. */
int trial_sample(const char *event, unsigned frequency, struct error *err);

/* The highest precise level at which cycles can be sampled, or TRIAL_NO_PMU, or -1. */
#define TRIAL_NO_PMU (-2)
int trial_cycles(struct error *err);

/* Whether the kernel's tracepoints can be looked up. */
int trial_tracepoints(struct error *err);
