/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counting a walked sample: its stack is stored once in a buffer, and after that it is an addition.
 */
#pragma once

#include "unwind/walk.h"

static long hash_batch(__u32 batch, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const __u64 *frames = frame_slot(cpu, cpu->first + 1 + batch * HASH_BATCH);
	__u64 hash = cpu->stack_id;

#pragma unroll
	for (int i = 0; i < HASH_BATCH; i++)
		hash = hash_word(hash, frames[i]);
	cpu->stack_id = hash;
	return 0;
}

/* The innermost frame is part of the sample's key instead. */
static __always_inline __u64 caller_count(const struct cpu_state *cpu)
{
	return cpu->depth - cpu->first - 1;
}

/* The generation is part of the id, so that the caches never point into a drained buffer. */
static __always_inline void hash_stack(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;

	__builtin_memset(frame_slot(cpu, cpu->depth), 0, HASH_BATCH * sizeof(__u64));
	cpu->stack_id = hash_word(hash_word(settings.hash_seed, cpu->generation),
				  cpu->end << 1 | cpu->kernel_cut);
	bpf_loop((caller_count(cpu) + HASH_BATCH - 1) / HASH_BATCH, hash_batch, &context, 0);
}

/* Returns the position of the stack's record, or NO_ROOM. */
GLOBAL int store_stack(struct cpu_state *cpu)
{
	if (!cpu)
		return NO_ROOM;

	struct cached_record *cached = &cpu->stacks[masked(cpu->stack_id, RECORD_CACHE_SLOTS)];

	if (cached->id == cpu->stack_id)
		return cached->position;

	__u64 depth = caller_count(cpu);
	int position = buffer_reserve(cpu, RECORD_STACK, sizeof(struct stack_record) + 8 * depth);
	struct stack_record *stack = buffer_at(cpu, position);

	opaque(depth);
	if (!stack || depth > MAX_FRAMES)
		return NO_ROOM;
	stack->depth = depth;
	stack->end = cpu->end;
	stack->kernel_cut = cpu->kernel_cut;
	bpf_probe_read_kernel(stack->frames, 8 * depth, frame_slot(cpu, cpu->first + 1));
	*cached = (struct cached_record){ cpu->stack_id, position };
	return position;
}

/* Returns false if the buffer is full. */
GLOBAL int count_sample(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	hash_stack(cpu);

	__u64 id = cpu->stack_id, key[sizeof(cpu->key) / 8];

	__builtin_memcpy(key, &cpu->key, sizeof(key));
#pragma unroll
	for (__u64 i = 0; i < sizeof(key) / 8; i++)
		id = hash_word(id, key[i]);

	struct cached_record *cached = &cpu->counts[masked(id, RECORD_CACHE_SLOTS)];
	struct count_record *record;

	if (cached->id == id) {
		record = buffer_at(cpu, cached->position);
	} else {
		int stack = store_stack(cpu);

		if (stack == NO_ROOM)
			return false;

		int position = buffer_reserve(cpu, RECORD_COUNT, sizeof(*record));

		record = buffer_at(cpu, position);
		if (record) {
			record->key = cpu->key;
			record->stack = stack;
			*cached = (struct cached_record){ id, position };
		}
	}
	if (!record)
		return false;
	record->count++;
	record->period += cpu->period;
	return true;
}
