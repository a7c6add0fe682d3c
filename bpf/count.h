/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Counting a walked sample. One that was seen before in this buffer is an addition. A new one gets
 * a record, with only the frames in which it differs from the last.
 */
#pragma once

#include "unwind/walk.h"

static long hash_batch(__u32 batch, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const __u64 *frames = frame_slot(cpu, cpu->first + batch * FRAME_BATCH);
	__u64 hash = cpu->stack_id;

#pragma unroll
	for (int i = 0; i < FRAME_BATCH; i++)
		hash = hash_word(hash, frames[i]);
	cpu->stack_id = hash;
	return 0;
}

/* The generation is part of the id, so that the cache never points into a drained buffer. */
static __always_inline void hash_sample(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;
	__u64 words[sizeof(cpu->key) / 8];
	__u64 id = hash_word(hash_word(settings.hash_seed, cpu->generation),
			     cpu->end << 1 | cpu->kernel_cut);

	__builtin_memcpy(words, &cpu->key, sizeof(words));
#pragma unroll
	for (__u64 i = 0; i < sizeof(words) / 8; i++)
		id = hash_word(id, words[i]);
	cpu->stack_id = id;
	__builtin_memset(frame_slot(cpu, cpu->depth), 0, FRAME_BATCH * sizeof(__u64));
	bpf_loop((cpu->depth - cpu->first + FRAME_BATCH - 1) / FRAME_BATCH, hash_batch, &context,
		 0);
}

/* The frame of cpu->last_stack that has `depth` - 1 callers. */
static __always_inline __u64 *last_stack_at(struct cpu_state *cpu, __u64 depth)
{
	return &cpu->last_stack[FRAME_BATCH + masked(MAX_USER_FRAMES - depth, MAX_USER_FRAMES)];
}

/* Compares from the root inwards. It may count past the end of either stack. */
static long share_batch(__u32 batch __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	__u64 shared = cpu->shared_depth, end = cpu->depth - cpu->runtime_depth - shared;
	const __u64 *last = last_stack_at(cpu, shared + 1);

	opaque(end);
	if (end > MAX_FRAMES)
		return true;

	/* What lies before `frames` is ours too, and is not counted in the end. */
	const __u64 *frames = &cpu->frames[end];

#pragma unroll
	for (int i = 0; i < FRAME_BATCH; i++) {
		if (frames[-1 - i] != last[-i]) {
			cpu->shared_depth = shared + i;
			return true;
		}
	}
	cpu->shared_depth = shared + FRAME_BATCH;
	return false;
}

/* Apart, since Linux 6.1 does not see the bound of a value that was spilled before its check. */
GLOBAL int copy_frames(struct cpu_state *cpu, __u64 position, __u64 first, __u64 count)
{
	void *to = cpu && count ? buffer_at(cpu, position) : NULL;

	opaque(count);
	if (to && count <= MAX_FRAMES)
		bpf_probe_read_kernel(to, 8 * count, frame_slot(cpu, first));
	return 0;
}

static long remember_frame(__u32 index, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;

	*last_stack_at(cpu, cpu->last_depth - index) = *frame_slot(cpu, cpu->first_user + index);
	return 0;
}

/* Returns the position of a record for the sample in hand, with no counts yet; or NO_ROOM. */
GLOBAL int add_count_record(struct cpu_state *cpu)
{
	if (!cpu)
		return NO_ROOM;

	struct cpu_state *context = cpu;
	__u64 user_end = cpu->depth - cpu->runtime_depth, user_depth = user_end - cpu->first_user;
	__u64 most = user_depth < cpu->last_depth ? user_depth : cpu->last_depth;

	cpu->shared_depth = 0;
	bpf_loop((most + FRAME_BATCH - 1) / FRAME_BATCH, share_batch, &context, 0);

	__u64 shared = cpu->shared_depth < most ? cpu->shared_depth : most;
	__u64 native = user_end - shared - cpu->first;
	int position = buffer_reserve(
		cpu, RECORD_COUNT, sizeof(struct count_record) + 8 * (native + cpu->runtime_depth));
	struct count_record *record = buffer_at(cpu, position);

	if (!record)
		return NO_ROOM;
	record->context = cpu->key;
	record->writer = cpu->counters.index;
	record->kernel_depth = cpu->first_user - cpu->first;
	record->user_depth = user_depth - shared;
	record->runtime_depth = cpu->runtime_depth;
	record->shared_depth = shared;
	record->end = cpu->end;
	record->kernel_cut = cpu->kernel_cut;
	copy_frames(cpu, position + sizeof(*record), cpu->first, native);
	copy_frames(cpu, position + sizeof(*record) + 8 * native, user_end, cpu->runtime_depth);
	cpu->last_depth = user_depth;
	bpf_loop(user_depth - shared, remember_frame, &context, 0);
	return position;
}

/* Returns false if the buffer is full. */
GLOBAL int count_sample(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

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
