/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot's frames. */
#pragma once

#include "runtimes/interpreter.h"

GLOBAL int jvm_enter(struct cpu_state *cpu)
{
	return cpu && cpu->runtime.binding.kind == RUNTIME_JVM;
}

GLOBAL int jvm_unwind(struct cpu_state *cpu)
{
	return cpu ? WALK_NOT_JIT : WALK_UNREADABLE_STACK;
}

GLOBAL int jvm_rescue(struct cpu_state *cpu)
{
	return cpu && !cpu->depth;
}
