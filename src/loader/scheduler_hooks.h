/* The programs that track blocked time, and where each goes in this kernel's scheduler. */
#pragma once

#include "base/error.h"

struct sampler_bpf;

/* Before loading. */
void scheduler_hooks_enable(struct sampler_bpf *skeleton);

/* The skeleton owns the links. */
int scheduler_hooks_attach(struct sampler_bpf *skeleton, struct error *err);
