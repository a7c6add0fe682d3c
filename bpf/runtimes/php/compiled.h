/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What OPcache's JIT compiles is jumped to from execute_ex, and runs in that function's frame. */
#pragma once

#include "layouts/php.h"
#include "runtimes/interpreter.h"

/* The stub that leaves a trace saves all registers for its call, and then does add $256, %rsp. */
#define PHP_EXIT_STUB_BYTES 256
#define PHP_EXIT_STUB_CODE 0x100c48148ULL
#define PHP_EXIT_STUB_MASK 0xffffffffffffffULL

static __always_inline bool php_is_compiled(struct cpu_state *cpu,
					    const struct runtime_binding *bound, __u64 address)
{
	/* Compiled regular expressions are in private memory. */
	return bound->kind == RUNTIME_PHP &&
	       runtime_layout_at(bound->layout, struct php_layout)->is_hybrid &&
	       find_area(cpu, address) && cpu->area.flags & VM_SHARED;
}

GLOBAL int php_note_compiled(struct cpu_state *cpu, __u64 address)
{
	if (!cpu || !walker_is_loaded(RUNTIME_PHP))
		return 0;

	const struct runtime_binding *bound = &cpu->spaces[masked(cpu->space, SPACES)].runtime;

	if (!php_is_compiled(cpu, bound, address))
		return 0;

	struct snapshot_record *snapshot = buffer_at(cpu, cpu->scan.position);

	/* While PHP compiles more, the code is one area with OPcache's data. */
	if (snapshot && (!snapshot->compiled.size || cpu->area.flags & VM_EXEC)) {
		snapshot->compiled.start = cpu->area.start;
		snapshot->compiled.size = cpu->area.end - cpu->area.start;
		snapshot->compiled_pc = bound->addresses[PHP_DISPATCH];
	}
	return 0;
}

GLOBAL int php_pass_compiled(struct cpu_state *cpu)
{
	if (!cpu || !walker_is_loaded(RUNTIME_PHP))
		return false;

	const struct runtime_binding *bound = &cpu->spaces[masked(cpu->space, SPACES)].runtime;
	struct mm_struct *mm = (void *)cpu->mm;

	/* A compiled loop may never lead a walk to the program's file. */
	if (!bound->kind)
		find_mapping(cpu, BPF_CORE_READ(mm, start_code));
	if (!php_is_compiled(cpu, bound, cpu->unwind.pc))
		return false;
	if (ARCH_X86_64 && !cpu->unwind.interrupted &&
	    runtime_read_object(cpu, cpu->unwind.pc + 1, sizeof(__u64)) &&
	    (object_field(cpu, __u64, 0) & PHP_EXIT_STUB_MASK) == PHP_EXIT_STUB_CODE)
		cpu->unwind.sp += PHP_EXIT_STUB_BYTES;
	cpu->unwind.pc = bound->addresses[PHP_DISPATCH];
	if (cpu->depth == cpu->first_user && !frame_is_kernel(cpu->key.sampled))
		cpu->key.sampled = frame_at(cpu, cpu->unwind.pc);
	return true;
}
