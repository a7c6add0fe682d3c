/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether the thread holds the GIL, or waits for it. */
#pragma once

#include <linux/futex.h>

#include "labels.h"
#include "runtimes/python/objects.h"

/* With its mutexes and condition variables, whose sizes depend on the machine. */
#define PYTHON_GIL_BYTES 256

#if ARCH_ARM64
#define SYSCALL_FUTEX 98
#define REGISTER_OF_SYSCALL 8
#define REGISTER_OF_FIRST_ARGUMENT 0
#define REGISTER_OF_SECOND_ARGUMENT 1
#else
#define SYSCALL_FUTEX 202
#define REGISTER_OF_SYSCALL 15
#define REGISTER_OF_FIRST_ARGUMENT 14
#define REGISTER_OF_SECOND_ARGUMENT 13
#endif

/* By the futex, since a stripped interpreter has no name for the function that waits. */
static __always_inline bool python_waits_for(const struct cpu_state *cpu, __u64 gil)
{
	const __u64 *saved = cpu->unwind.saved;
	__u32 operation = saved[REGISTER_OF_SECOND_ARGUMENT] & FUTEX_CMD_MASK;

	return saved[REGISTER_OF_FIRST_ARGUMENT] - gil < PYTHON_GIL_BYTES &&
	       saved[REGISTER_OF_SYSCALL] == SYSCALL_FUTEX &&
	       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* For a thread that has just been found, so that the frame is its innermost. */
GLOBAL int python_describe_gil(struct cpu_state *cpu, __u64 thread)
{
	if (!python_is_loaded(cpu))
		return 0;

	const struct python_layout *layout = python_layout(cpu);
	__u64 gil = layout->interpreter_gil
			    ? runtime_read_word(cpu, python_walk(cpu)->interpreter +
							     layout->interpreter_gil)
			    : cpu->runtime.binding.addresses[PYTHON_RUNTIME_STATE] +
				      layout->runtime_gil;

	/* A free-threaded build starts the GIL with whether it is in use. */
	if (!runtime_read_object(cpu, gil, layout->gil_locked + 4) ||
	    (layout->is_free_threaded && !object_field(cpu, __u32, 0)))
		return 0;
	if (!python_waits_for(cpu, gil)) {
		bool is_held = object_field(cpu, __s32, layout->gil_locked) > 0 &&
			       object_field(cpu, __u64, layout->gil_holder) == thread;

		return label_number(cpu, KEY_PYTHON_GIL, is_held ? GIL_HELD : GIL_RELEASED);
	}

	int position = runtime_find_code(cpu, cpu->runtime.code_seed);

	if (position == NO_ROOM) {
		runtime_begin_code(cpu, 0, PYTHON_GIL_WAIT);
		position = runtime_store_code(cpu, cpu->runtime.code_seed);
	}
	runtime_push_frame(cpu, position, 0);
	return label_number(cpu, KEY_PYTHON_GIL, GIL_WAITING);
}
