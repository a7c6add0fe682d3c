/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reading a runtime's memory. Where the thread is not the current one, a read fails until its pages
 * have been fetched, and the step that wanted them is run again: walkers need not know.
 */
#pragma once

#include "unwind/remote_pages.h"

static __always_inline bool is_remote(const struct cpu_state *cpu)
{
	return settings.tracks_blocked && cpu->stack.is_remote;
}

/* Whether a read of this step has failed only for now. Nothing that it found may be cached. */
static __always_inline bool runtime_lacks_page(const struct cpu_state *cpu)
{
	const struct remote_pages *pages = is_remote(cpu) ? remote_pages_get() : NULL;

	return pages && pages->wanted;
}

/* Sets cpu->runtime.remote_bytes, to 0 if any of them are missing. */
GLOBAL int gather_remote_bytes(struct cpu_state *cpu, __u64 address, __u64 size)
{
	struct remote_pages *pages = remote_pages_get();
	__u64 offset = address % SMALLEST_PAGE, next = address - offset;

	if (!cpu || !pages)
		return false;
	cpu->runtime.remote_bytes = 0;
	if (pages->wanted || size > CODE_PART_BYTES)
		return false;
	for (int place = 0; place < JOINED_PAGES && size && next < address + size; place++) {
		__u64 slot = 0;

		while (slot < REMOTE_PAGES && pages->index[slot].address != next)
			slot++;
		/* Hidden from the verifier, which would otherwise follow each slot apart. */
		pages->found = slot;
		slot = *(volatile __u64 *)&pages->found;
		if (slot >= pages->count) {
			pages->wanted = next;
			return false;
		}
		slot = masked(slot, REMOTE_PAGES);
		if (!pages->index[slot].is_readable)
			return false;
		bpf_probe_read_kernel(pages->joined[place], SMALLEST_PAGE, pages->bytes[slot]);
		next += SMALLEST_PAGE;
	}
	cpu->runtime.remote_bytes = (__u64)&pages->joined[0][offset];
	return true;
}

/* Up to CODE_PART_BYTES. A failure leaves zeros. */
static __always_inline bool runtime_read(struct cpu_state *cpu, void *to, __u32 size, __u64 address)
{
	if (!is_remote(cpu))
		return !bpf_probe_read_user(to, size, (void *)address);
	gather_remote_bytes(cpu, address, size);
	return !bpf_probe_read_kernel(to, size, (void *)cpu->runtime.remote_bytes);
}

/* 0 if it cannot be read. */
static __always_inline __u64 runtime_read_word(struct cpu_state *cpu, __u64 address)
{
	__u64 word = 0;

	runtime_read(cpu, &word, sizeof(word), address);
	return word;
}

/* One read costs as much as copying hundreds of bytes, so fetch a whole object for its fields. */
static __always_inline bool runtime_read_object(struct cpu_state *cpu, __u64 address, __u64 size)
{
	opaque(size);
	return size <= RUNTIME_OBJECT_BYTES &&
	       runtime_read(cpu, cpu->runtime.object, size, address);
}

#define object_field(cpu, type, offset) \
	load_as(type, &(cpu)->runtime.object[masked(offset, RUNTIME_OBJECT_BYTES)])

/* For frames that lie side by side: makes up to WINDOW_BYTES the window, which lasts for the walk.
 */
static __always_inline bool runtime_read_window(struct cpu_state *cpu, __u64 start, __u64 size)
{
	if (size < sizeof(__u64))
		return false;
	opaque(size);
	if (size > WINDOW_BYTES)
		return false;
	cpu->stack.start = start;
	cpu->stack.word_starts = runtime_read(cpu, cpu->stack.bytes, size, start) ? size - 7 : 0;
	return cpu->stack.word_starts;
}

static __always_inline bool window_holds(const struct cpu_state *cpu, __u64 address, __u64 size)
{
	__u64 offset = address - cpu->stack.start;

	return offset < cpu->stack.word_starts && offset + size - 8 < cpu->stack.word_starts;
}

#define window_field(cpu, type, address) \
	load_as(type, &(cpu)->stack.bytes[masked((address) - (cpu)->stack.start, WINDOW_BYTES)])

/* What the thread's thread-local storage is found by: the fs base, or tpidr_el0. */
static __always_inline __u64 runtime_thread_pointer(const struct cpu_state *cpu)
{
	struct task_struct *task = (void *)cpu->task;

#if ARCH_ARM64
	return BPF_CORE_READ(task, thread.uw.tp_value);
#else
	return BPF_CORE_READ(task, thread.fsbase);
#endif
}
