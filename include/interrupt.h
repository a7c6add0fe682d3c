/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What an interrupt's registers tell of the code that it interrupted. PEBS and IBS replace the
 * instruction pointer, CS and the flags, so this goes by the stack. `saved` is the address of the
 * task's user registers, which lie at the top of its kernel stack.
 */
#pragma once

#include "arch.h"

/* No task uses more of its kernel stack, and a guard page lies between that and any other. */
#define TASK_STACK_BYTES 16384
/* The registers, and FRED's padding above them. */
#define SAVED_BYTES (8ULL * (SAVED_WORDS + 2))
#define X86_SAVED_SS 20
/* Each CPU's stacks for entering the kernel lie here, whatever the layout. */
#define X86_ENTRY_AREA 0xfffffe0000000000ULL

/* Handlers of interrupts, and the softirqs after them, run on a stack of the CPU's. */
SHARED_INLINE bool interrupted_an_interrupt(const __u64 *registers, __u64 saved)
{
	__u64 sp = registers[SAVED_SP];

	return (__s64)sp < 0 && saved + SAVED_BYTES - sp > TASK_STACK_BYTES;
}

/*
 * An NMI can come between the moment that x86 enters the kernel and the one when it has saved the
 * user registers. What lies there is then from the entry before.
 */
SHARED_INLINE bool interrupted_kernel_entry(const __u64 *registers, __u64 saved)
{
	__u64 sp = registers[SAVED_SP];

	if (!ARCH_X86_64 || (registers[X86_SAVED_SS] & 3) == 3)
		return false;
	/* Still on the user's stack; on the CPU's; or pushing them. */
	return (__s64)sp >= 0 || sp >= X86_ENTRY_AREA || sp - saved - 1 < SAVED_BYTES;
}
