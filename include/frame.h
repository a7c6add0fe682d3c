/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A frame is one word, decided in the kernel at sample time:
 *
 *   1xxx...              a kernel address
 *   01 address           code that belongs to no file, such as a JIT's
 *   00 file offset       a 22-bit file number and a 40-bit offset in that file
 *
 * A user frame of a caller points at the call's last byte, since the return address may already
 * belong to the next function.
 */
#pragma once

#include "arch.h"

#define FRAME_UNKNOWN 0
/* No code, but how a thread waited: the leaf of each off-CPU stack. */
#define FRAME_SLEEPING 1
#define FRAME_UNINTERRUPTIBLE 2
#define FRAME_RUNNABLE 3
/* Only in user space: markers that stand for frames which are missing. */
#define FRAME_TRUNCATED 4
#define FRAME_STACK_UNAVAILABLE 5
#define FRAME_FOLDED 6
/* The leaf of a thread that runs a virtual machine's code. */
#define FRAME_GUEST 7
#define FRAME_ANONYMOUS (1ULL << 62)
#define FRAME_OFFSET_BITS 40
#define FRAME_OFFSET_LIMIT (1ULL << FRAME_OFFSET_BITS)

/* Files are numbered as they are first seen, in a cycle. See control.files_limit. */
#define FILE_VDSO 1
#define FILE_FIRST 2
#define FILE_LIMIT (1U << 22)

/* Code at [start, end) has the frame `address + bias`. */
struct code_mapping {
	__u64 start, end, bias;
};

SHARED_INLINE bool frame_is_kernel(__u64 frame)
{
	return (__s64)frame < 0;
}

SHARED_INLINE bool frame_is_in_file(__u64 frame)
{
	return frame >= FRAME_OFFSET_LIMIT && frame < FRAME_ANONYMOUS;
}

SHARED_INLINE __u32 frame_file(__u64 frame)
{
	return frame >> FRAME_OFFSET_BITS;
}

SHARED_INLINE __u64 frame_offset(__u64 frame)
{
	return frame & (FRAME_OFFSET_LIMIT - 1);
}

SHARED_INLINE __u64 file_frame(__u32 file, __u64 offset)
{
	return ((__u64)file << FRAME_OFFSET_BITS) + offset;
}
