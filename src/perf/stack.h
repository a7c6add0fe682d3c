/* A perf sample's stack: its call chain, and its copy of the user stack unwound by our rules. */
#pragma once

#include "perf/code.h"
#include "perf/sample.h"
#include "perf/tasks.h"
#include "unwind/copied_stack.h"

/* Replaces `frames` with at least one, innermost first. */
enum walk_end perf_sample_stack(const struct perf_sample *sample, bool is_in_kernel,
				struct perf_tasks *tasks, struct perf_code *code,
				frame_vector *frames);
