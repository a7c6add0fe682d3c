/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Counting a walked sample. One that was seen before in this buffer is an addition. A new one gets
 * a record, with only the frames in which it differs from the last.
 */
#pragma once

#include "unwind/walk.h"

#define WORDS_PER_BATCH 16

/* The words from cpu->cursor on that are no user frames. */
static long hash_batch(__u32 batch __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;

	for (int i = 0; i < WORDS_PER_BATCH; i++) {
		__u64 index = *(volatile __u64 *)&cpu->cursor;

		if (index == cpu->first_user)
			index = cpu->depth - cpu->runtime_depth;
		if (index >= cpu->depth)
			return true;
		cpu->stack_id = hash_word(cpu->stack_id, *frame_slot(cpu, index));
		cpu->cursor = index + 1;
	}
	return false;
}

/* The generation is part of the id, so that the cache never points into a drained buffer. */
static __always_inline void hash_sample(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;
	__u64 words[sizeof(cpu->key) / 8];
	__u64 id = hash_word(hash_word(cpu->last.hash, cpu->generation),
			     cpu->end << 1 | cpu->kernel_cut);

	__builtin_memcpy(words, &cpu->key, sizeof(words));
#pragma unroll
	for (__u64 i = 0; i < sizeof(words) / 8; i++)
		id = hash_word(id, words[i]);
	cpu->stack_id = id;
	cpu->cursor = cpu->first;
	if (cpu->first < cpu->first_user || cpu->runtime_depth)
		bpf_loop(MAX_FRAMES / WORDS_PER_BATCH + 1, hash_batch, &context, 0);
}

/* Apart, since Linux 6.1 does not see the bound of a value that was spilled before its check. */
GLOBAL int copy_frames(struct cpu_state *cpu, __u64 position, __u64 first, __u64 count)
{
	void *to = cpu ? buffer_at(cpu, position) : NULL;

	opaque(count);
	if (to && count <= MAX_FRAMES)
		bpf_probe_read_kernel(to, 8 * count, frame_slot(cpu, first));
	return 0;
}

GLOBAL int copy_unsent_frames(struct cpu_state *cpu, __u64 position)
{
	void *to = cpu ? buffer_at(cpu, position) : NULL;

	if (!to)
		return 0;

	const __u64 *from = &cpu->last.frames[masked(cpu->last.sent, MAX_USER_FRAMES)];
	__u64 count = cpu->last.depth - cpu->last.sent;

	opaque(count);
	if (count <= MAX_USER_FRAMES)
		bpf_probe_read_kernel(to, 8 * count, from);
	cpu->last.sent = cpu->last.depth;
	return 0;
}

/* Returns the position of a record for the sample in hand, with no counts yet; or NO_ROOM. */
static __always_inline int add_count_record(struct cpu_state *cpu)
{
	__u64 kernel = cpu->first_user - cpu->first, user = cpu->last.depth - cpu->last.sent;
	int position = buffer_reserve(cpu, RECORD_COUNT,
				      sizeof(struct count_record) +
					      8 * (kernel + user + cpu->runtime_depth));
	struct count_record *record = buffer_at(cpu, position);
	__u64 words = position + sizeof(*record);

	if (!record)
		return NO_ROOM;
	record->context = cpu->key;
	record->writer = cpu->counters.index;
	record->kernel_depth = kernel;
	record->user_depth = user;
	record->runtime_depth = cpu->runtime_depth;
	record->shared_depth = cpu->last.sent;
	record->end = cpu->end;
	record->kernel_cut = cpu->kernel_cut;
	if (kernel)
		copy_frames(cpu, words, cpu->first, kernel);
	copy_unsent_frames(cpu, words + 8 * kernel);
	if (cpu->runtime_depth)
		copy_frames(cpu, words + 8 * (kernel + user), cpu->depth - cpu->runtime_depth,
			    cpu->runtime_depth);
	return position;
}

/* Returns false if the buffer is full. */
GLOBAL int count_sample(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	remember_stack(cpu);
	hash_sample(cpu);

	struct cached_record *cached = &cpu->counts[masked(cpu->stack_id, RECORD_CACHE_SLOTS)];
	int position = cached->id == cpu->stack_id ? (int)cached->position : add_count_record(cpu);
	struct count_record *record = buffer_at(cpu, position);

	if (!record)
		return false;
	*cached = (struct cached_record){ cpu->stack_id, position };
	record->count++;
	record->period += cpu->period;
	return true;
}
