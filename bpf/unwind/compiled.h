/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Some interpreters compile to machine code, but keep their own frames as before. The native walk
 * only has to get past that code, which has no frame pointer.
 */
#pragma once

#include "unwind/jit.h"
#include "unwind/mappings.h"

/* Each is called at anonymous code, and returns whether it has moved the walk to a native frame. */
GLOBAL int ruby_pass_compiled(struct cpu_state *cpu);
GLOBAL int php_pass_compiled(struct cpu_state *cpu);
/* Tells the snapshot in hand if the address may be in such code. */
GLOBAL int php_note_compiled(struct cpu_state *cpu, __u64 address);

static __always_inline void note_compiled(struct cpu_state *cpu, __u64 address)
{
	if (loaded_runtimes() >> RUNTIME_PHP & 1)
		php_note_compiled(cpu, address);
}

static __always_inline enum walk_end pass_compiled(struct cpu_state *cpu)
{
	bool has_ruby = loaded_runtimes() >> RUNTIME_RUBY & 1;
	bool has_php = loaded_runtimes() >> RUNTIME_PHP & 1;
	__u64 pc = cpu->unwind.pc;

	if (!has_ruby && !has_php)
		return WALK_NOT_JIT;
	if ((pc < cpu->mapping.start || pc >= cpu->mapping.end) && find_mapping(cpu, pc)) {
		/* While PHP compiles more, none of its compiled code is executable. */
		if (has_php)
			php_pass_compiled(cpu);
	} else if (cpu->mapping.bias == FRAME_ANONYMOUS && !(has_ruby && ruby_pass_compiled(cpu)) &&
		   has_php) {
		php_pass_compiled(cpu);
	}
	return WALK_NOT_JIT;
}
