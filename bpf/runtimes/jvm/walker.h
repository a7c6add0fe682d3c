/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot's frames. */
#pragma once

#include "runtimes/interpreter.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} jvm_cache SEC(".maps");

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
