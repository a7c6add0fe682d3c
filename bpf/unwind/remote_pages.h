/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The stack of a thread that is not the current one. Only a program's own body can hold the pointer
 * that reading it takes, so the walker says which page it lacks, and is run again once it is here.
 */
#pragma once

#include "state.h"

#define REMOTE_PAGES 64
#define JOINED_PAGES 3

struct remote_pages {
	__u64 count, wanted, found;
	struct {
		__u64 address, is_readable;
	} index[REMOTE_PAGES];
	__u8 bytes[REMOTE_PAGES][SMALLEST_PAGE];
	__u8 joined[JOINED_PAGES][SMALLEST_PAGE]; /* for one read that spans pages */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct remote_pages);
} remote_pages SEC(".maps");

static __always_inline struct remote_pages *remote_pages_get(void)
{
	__u32 zero = 0;

	/* The map exists only then, and before 6.8 even an uncalled function is verified. */
	return settings.tracks_blocked ? bpf_map_lookup_elem(&remote_pages, &zero) : NULL;
}

static __always_inline void remote_pages_forget(void)
{
	struct remote_pages *pages = remote_pages_get();

	if (pages)
		pages->count = pages->wanted = 0;
}

/* Between steps, so that the next may have half of them. */
static __always_inline void remote_pages_make_room(void)
{
	struct remote_pages *pages = remote_pages_get();

	if (pages && pages->count > REMOTE_PAGES / 2)
		pages->count = 0;
}

/* Returns false if no page was wanted, or there is room for no more. */
static __always_inline bool remote_pages_fetch(struct task_struct *task)
{
	struct remote_pages *pages = remote_pages_get();

	if (!pages || !pages->wanted || pages->count >= REMOTE_PAGES)
		return false;

	__u64 slot = masked(pages->count++, REMOTE_PAGES);

	pages->index[slot].address = pages->wanted;
	pages->index[slot].is_readable = !bpf_copy_from_user_task(pages->bytes[slot], SMALLEST_PAGE,
								  (void *)pages->wanted, task, 0);
	pages->wanted = 0;
	return true;
}

/* Fills the window, whose start is set. */
GLOBAL int remote_pages_read(struct stack_reader *stack, __u64 size)
{
	struct remote_pages *pages = remote_pages_get();

	if (!stack || !pages || size > WINDOW_BYTES)
		return false;

	__u64 offset = stack->start % SMALLEST_PAGE, page = stack->start - offset;

	for (__u64 i = 0; i < REMOTE_PAGES && i < pages->count; i++) {
		if (pages->index[i].address == page)
			return pages->index[i].is_readable && offset + size <= SMALLEST_PAGE &&
			       !bpf_probe_read_kernel(stack->bytes, size, pages->bytes[i] + offset);
	}
	pages->wanted = page;
	return false;
}
