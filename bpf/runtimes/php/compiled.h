/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What OPcache's JIT compiles is jumped to from execute_ex, and runs in that function's frame. */
#pragma once

#include "layouts/php.h"
#include "runtimes/interpreter.h"

GLOBAL int php_pass_compiled(struct cpu_state *cpu)
{
	if (!cpu || !walker_is_loaded(RUNTIME_PHP))
		return false;

	const struct runtime_binding *bound = &cpu->spaces[masked(cpu->space, SPACES)].runtime;
	struct mm_struct *mm = (void *)cpu->mm;

	/* A compiled loop may never lead a walk to the program's file. */
	if (!bound->kind)
		find_mapping(cpu, BPF_CORE_READ(mm, start_code));
	/* Compiled regular expressions are in private memory. */
	if (bound->kind != RUNTIME_PHP ||
	    !runtime_layout_at(bound->layout, struct php_layout)->is_hybrid ||
	    !find_area(cpu, cpu->unwind.pc) || !(cpu->area.flags & VM_SHARED))
		return false;
	cpu->unwind.pc = bound->addresses[PHP_DISPATCH];
	if (cpu->depth == cpu->first_user && !frame_is_kernel(cpu->key.sampled))
		cpu->key.sampled = frame_at(cpu, cpu->unwind.pc);
	return true;
}
