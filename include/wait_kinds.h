/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The numbers that BPF sends in the labels of waits and of addresses. */
#pragma once

enum wait_kind {
	WAIT_OTHER,
	WAIT_FUTEX, /* its callers' names may yet tell what it stands for */
	WAIT_LOCK,
	WAIT_CONDITION,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_PIPE,
	WAIT_TERMINAL,
	WAIT_POLL,
	WAIT_TIMER,
	WAIT_CHILD,
	WAIT_SIGNAL,
	WAIT_CPU,
	WAIT_THROTTLED,
	WAIT_KINDS,
};

/*
 * A place is one of these, or else a file's number and an offset, as in frame.h. The offset is 0
 * unless the mapping could hold variables.
 */
enum data_place {
	PLACE_UNMAPPED = 1,
	PLACE_ANONYMOUS,
	PLACE_HEAP,
	PLACE_STACK,
	PLACE_KERNEL,
	PLACE_UNKNOWN,
};

/* The memory is anonymous, and follows the file's data as a .bss would. */
#define PLACE_AFTER_FILE (1ULL << 62)
