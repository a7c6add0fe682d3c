/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a source leaves for the walker, beside the sample. The walker clears what it uses. */
#pragma once

#include <linux/types.h>

struct hit_state {
	__u64 context; /* the program's, as a number */
	__u64 pc, sp;  /* unless `sp` is 0, the walk starts from these instead of the task's */
	__u64 subject; /* an address to label the sample with, or 0 */
	__u64 block;   /* what an allocator returned, or 0 */
	__u64 in_interrupt;
};
