/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding the thread-local variable that points to a thread's state, without its symbol or the
 * loader's tables. It lies near the thread pointer, and the walker knows the state when it sees it.
 */
#pragma once

#include "runtimes/interpreter.h"

/* The variables of libraries that are loaded at start, behind those of a preloaded allocator. */
#define THREAD_LOCAL_BYTES 6144
/* On the other side glibc keeps the values of the first 32 pthread keys. */
#define THREAD_KEYS_BYTES 1600
#define TOWARDS_THREAD_LOCALS (ARCH_ARM64 ? 8LL : -8LL)
#define THREAD_SEARCH_WINDOW 512

struct thread_search {
	__u64 slot, slots_left;
	bool is_hinted;
};

static __always_inline void thread_search_begin(struct cpu_state *cpu, struct thread_search *search,
						bool with_keys)
{
	__u64 pointer = runtime_thread_pointer(cpu), hint = *runtime_thread_hint(cpu);
	__u64 keys = with_keys ? THREAD_KEYS_BYTES / 8 : 0;

	search->is_hinted = hint - pointer + THREAD_LOCAL_BYTES <= 2 * THREAD_LOCAL_BYTES;
	search->slot = search->is_hinted ? hint : pointer - keys * TOWARDS_THREAD_LOCALS;
	search->slots_left = keys + THREAD_LOCAL_BYTES / 8;
}

/* What may be the state's address, or 0. */
static __always_inline __u64 thread_search_candidate(struct cpu_state *cpu,
						     const struct thread_search *search)
{
	if (search->is_hinted)
		return runtime_read_word(cpu, search->slot);
	if (!window_holds(cpu, search->slot, 8) &&
	    !runtime_read_window(cpu, search->slot & -THREAD_SEARCH_WINDOW, THREAD_SEARCH_WINDOW))
		return 0;

	__u64 word = window_field(cpu, __u64, search->slot);

	return word % 8 || word < SMALLEST_PAGE || word >> 56 ? 0 : word;
}

/*
 * A hint that fails is dropped, but only the next sample searches: the state may be in the middle
 * of a change, and an older pointer further on must not be taken for the variable.
 */
static __always_inline enum runtime_step
thread_search_judge(struct cpu_state *cpu, struct thread_search *search, bool is_state)
{
	if (runtime_lacks_page(cpu))
		return STEP_FAILED;
	*runtime_thread_hint(cpu) = is_state ? search->slot : 0;
	search->slot += TOWARDS_THREAD_LOCALS;
	return is_state || (!search->is_hinted && --search->slots_left) ? STEP_GOES_ON : STEP_DONE;
}
