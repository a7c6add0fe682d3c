/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Labels for the sample in hand, which may be added at any time from buffer_enter() to
 * keep_sample(). Samples with the same labels share one record of them.
 */
#pragma once

#include "buffer.h"
#include "label_keys.h"
#include "runtimes/memory.h"

static __always_inline void *label_bytes(struct cpu_state *cpu, __u64 offset)
{
	return &cpu->labels.bytes[masked(offset, SAMPLE_LABEL_BYTES)];
}

/* Returns false if it does not fit. A header's room is always left, to say so. */
static __always_inline bool label_begin(struct cpu_state *cpu, struct label_header header,
					__u64 bytes)
{
	struct label_header *next = label_bytes(cpu, cpu->labels.size);

	if (cpu->labels.size + 2 * sizeof(header) + bytes < SAMPLE_LABEL_BYTES) {
		*next = header;
		return true;
	}
	if (cpu->labels.size + sizeof(header) < SAMPLE_LABEL_BYTES) {
		*next = (struct label_header){ .key = KEY_CUT };
		cpu->labels.size += sizeof(header);
	}
	return false;
}

GLOBAL int label_number(struct cpu_state *cpu, __u64 key, __u64 number)
{
	if (!cpu || !label_begin(cpu, (struct label_header){ key, true, 0, 8 }, 8))
		return false;
	*(__u64 *)label_bytes(cpu, cpu->labels.size + 8) = number;
	cpu->labels.size += 16;
	return true;
}

/* The padding is zeroed, so that equal labels hash alike. */
static __always_inline bool label_copy(struct cpu_state *cpu, __u64 offset, __u64 address,
				       __u64 size)
{
	*(__u64 *)label_bytes(cpu, offset + size / 8 * 8) = 0;
	size = masked(size, LABEL_SLACK);
	if (frame_is_kernel(address))
		return !bpf_probe_read_kernel(label_bytes(cpu, offset), size, (void *)address);
	return settings.may_read_user && runtime_read(cpu, label_bytes(cpu, offset), size, address);
}

/* `key` is an enum label_key, or else the size << 16 of a text at `key_address`. */
GLOBAL int label_copied(struct cpu_state *cpu, __u64 key, __u64 key_address, __u64 address,
			__u64 size)
{
	__u64 key_bytes = key >> 16 < LABEL_KEY_BYTES ? key >> 16 : LABEL_KEY_BYTES;

	if (size > LABEL_VALUE_BYTES)
		size = LABEL_VALUE_BYTES;
	if (!cpu || !label_begin(cpu, (struct label_header){ key, false, key_bytes, size },
				 in_whole_words(key_bytes) + in_whole_words(size)))
		return false;

	__u64 key_at = cpu->labels.size + sizeof(struct label_header);
	__u64 value_at = key_at + in_whole_words(key_bytes);

	if ((key_bytes && !label_copy(cpu, key_at, key_address, key_bytes)) ||
	    !label_copy(cpu, value_at, address, size))
		return false;
	cpu->labels.size = value_at + in_whole_words(size);
	return true;
}

/* A program that forges a pointer must not get the kernel's memory into a profile. */
static __always_inline bool label_text(struct cpu_state *cpu, enum label_key key, __u64 address,
				       __u64 size)
{
	return !frame_is_kernel(address) && label_copied(cpu, key, 0, address, size);
}

static __always_inline bool label_kernel_text(struct cpu_state *cpu, enum label_key key,
					      const void *text, __u64 size)
{
	return label_copied(cpu, key, 0, (__u64)text, size);
}

/* Both texts are in the program's memory. */
static __always_inline bool label_pair(struct cpu_state *cpu, __u64 key_address, __u64 key_size,
				       __u64 address, __u64 size)
{
	return !frame_is_kernel(key_address | address) &&
	       label_copied(cpu, key_size << 16, key_address, address, size);
}

static long hash_label_words(__u32 batch, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const __u64 *words = label_bytes(cpu, 32 * batch);

#pragma unroll
	for (int i = 0; i < 4; i++)
		cpu->labels.id = hash_word(cpu->labels.id, words[i]);
	return 0;
}

/* Points cpu->key at a record of the labels. Returns false if the buffer is full. */
GLOBAL int store_labels(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct cpu_state *context = cpu;
	__u64 size = masked(cpu->labels.size, SAMPLE_LABEL_BYTES), *end = label_bytes(cpu, size);

	end[0] = end[1] = end[2] = 0;
	cpu->labels.id = hash_word(settings.hash_seed, cpu->generation);
	bpf_loop((size + 31) / 32, hash_label_words, &context, 0);

	struct cached_record *cached =
		&cpu->labels.records[masked(cpu->labels.id, LABEL_CACHE_SLOTS)];

	if (cached->id != cpu->labels.id) {
		int position = buffer_reserve(cpu, RECORD_LABELS, sizeof(struct record) + size);
		struct record *record = buffer_at(cpu, position);

		if (!record)
			return false;
		bpf_probe_read_kernel(record + 1, masked(size, SAMPLE_LABEL_BYTES),
				      cpu->labels.bytes);
		*cached = (struct cached_record){ cpu->labels.id, position };
	}
	cpu->key.labels = cached->position + sizeof(struct record);
	return true;
}
