/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading the user stack, up to a page at a time. */
#pragma once

#include "unwind/remote_pages.h"

/* Registers are saved just below a return address, and may be wanted after it. */
#define WINDOW_LEAD 64

/* The window stays within a page, so that a failure means that this very word is unreadable. */
GLOBAL int move_window(struct stack_reader *stack, __u64 address)
{
	if (!stack)
		return false;

	__u64 offset = address % SMALLEST_PAGE;
	__u64 lead = offset < WINDOW_LEAD ? offset : WINDOW_LEAD;
	__u64 size = lead + (offset > SMALLEST_PAGE - sizeof(__u64) ? sizeof(__u64)
								    : SMALLEST_PAGE - offset);

	opaque(size);
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	stack->start = address - lead;
	stack->word_starts = 0;
	if (settings.tracks_blocked && stack->is_remote
		    ? !remote_pages_read(stack, size)
		    : !settings.may_read_user ||
			      bpf_probe_read_user(stack->bytes, size, (void *)stack->start))
		return false;
	stack->word_starts = size - 7;
	return true;
}

static __always_inline bool stack_read(struct stack_reader *stack, __u64 address, __u64 *word)
{
	__u64 offset = address - stack->start;

	if (__builtin_expect(offset >= stack->word_starts, 0)) {
		if (!move_window(stack, address))
			return false;
		offset = address - stack->start;
	}
	*word = load_as(__u64, &stack->bytes[masked(offset, WINDOW_BYTES)]);
	return true;
}

#include "unwind_step.h"
