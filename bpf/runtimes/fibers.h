/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "runtimes/interpreter.h"

/*
 * No unwind data marks the start of a fiber's stack. A native walk that stopped in the runtime's
 * own code, in the way that it does there, is whole.
 */
static __always_inline void runtime_reach_fiber_start(struct cpu_state *cpu, bool stopped_so)
{
	const struct code_mapping *last = &cpu->mapping;

	if (stopped_so && cpu->runtime.binding.loop - last->start < last->end - last->start)
		cpu->end = WALK_ROOT;
}
