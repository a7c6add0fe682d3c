/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Room for records in the active buffer, and the handshake that lets user space swap buffers. */
#pragma once

#include "state.h"

#define NO_ROOM (-1)

/*
 * User space changes the generation and then reads `sequence`; we change `sequence` and then read
 * the generation. With a full barrier on both sides, one of us sees the other.
 *
 * Returns false if another program has this CPU's state. The kernel rules that out for overflows,
 * but not for every kind of tracepoint.
 */
static __always_inline bool buffer_enter(struct cpu_state *cpu)
{
	__u64 idle = cpu->counters.sequence & ~1ULL;

	if (__sync_val_compare_and_swap(&cpu->counters.sequence, idle, idle + 1) != idle)
		return false;
	cpu->generation = *(volatile __u64 *)&control.generation;
	cpu->labels.size = 0;
	if (cpu->block_generation != cpu->generation) {
		cpu->block_generation = cpu->generation;
		cpu->block_next = cpu->block_end = 0;
		cpu->last_chunk_asked = cpu->last.sent = cpu->snapshots = 0;
		cpu->has_woken = false;
	}
	return true;
}

static __always_inline void buffer_leave(struct cpu_state *cpu)
{
	__sync_lock_test_and_set(&cpu->counters.sequence, cpu->counters.sequence + 1);
}

/*
 * Asks for a drain now. This can fail; the next reason to wake it tries again.
 *
 * One writes at a time. A probe can fire while the scheduler's program holds the ring's lock, and
 * the probe's program would wait for that lock for ever.
 */
static __always_inline void wake_collector(struct cpu_state *cpu)
{
	if (cpu->has_woken || __sync_val_compare_and_swap(&control.waking, 0, 1))
		return;
	cpu->has_woken =
		!bpf_ringbuf_output(&wakeups, &cpu->generation, sizeof(__u64), BPF_RB_FORCE_WAKEUP);
	__sync_lock_test_and_set(&control.waking, 0);
}

/* Up to BUFFER_SLACK bytes may be accessed from the result. */
static __always_inline void *buffer_at(const struct cpu_state *cpu, __u64 position)
{
	__u32 index = cpu->generation % 2;
	char *buffer = bpf_map_lookup_elem(&buffers, &index);

	opaque(position);
	return buffer && position < settings.buffer_bytes ? buffer + position : NULL;
}

static __always_inline __u64 *buffer_claimed(const struct cpu_state *cpu)
{
	return &control.buffers[masked(cpu->generation, 2)].claimed;
}

/* Returns the position of a zeroed record with its header filled in, or NO_ROOM. */
GLOBAL int buffer_reserve(struct cpu_state *cpu, enum record_type type, __u32 size)
{
	if (!cpu)
		return NO_ROOM;

	if (cpu->block_next + size > cpu->block_end) {
		__u64 claim = (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
		__u64 *claimed = buffer_claimed(cpu), start = *claimed;

		/* Looking first keeps CPUs from fighting over a full buffer's counter. */
		if (start + claim <= settings.buffer_bytes)
			start = __sync_fetch_and_add(claimed, claim);
		if (start + claim > settings.buffer_bytes / 2)
			wake_collector(cpu);
		if (start + claim > settings.buffer_bytes)
			return NO_ROOM;
		cpu->block_next = start;
		cpu->block_end = start + claim;
	}

	__u64 position = cpu->block_next;
	struct record *record = buffer_at(cpu, position);

	if (!record)
		return NO_ROOM;
	record->size = size;
	record->type = type;
	cpu->block_next += size;
	return position;
}
