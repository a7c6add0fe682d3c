/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The unwind rules of the chunks of text that have been sampled. User space writes the table
 * through a shared mapping; BPF and user space both read it with unwind_table_find().
 */
#pragma once

#include "frame.h"
#include "unwind_rule.h"

#define CHUNK_BITS 16
#define CHUNK_BYTES (1U << CHUNK_BITS)

/*
 * A real program leaves little of the table in the CPU's caches, and each step of a search then
 * waits for memory. So an index leads to the few rows of one slice of the chunk.
 */
#define SLICE_BITS 9
#define CHUNK_SLICES (CHUNK_BYTES >> SLICE_BITS)

#define UNWIND_TABLE_CHUNKS 16384
#define UNWIND_TABLE_PROBES 8
#define UNWIND_TABLE_RULES 8192

/* A chunk's rows start at a multiple of ROW_GROUP, so that a slot can name them in few bits. */
#define ROW_GROUP 16
#define GROUP_BITS 18
#define UNWIND_TABLE_MAX_ROWS (ROW_GROUP << GROUP_BITS)
/* Any one chunk fits in this, with its index. */
#define UNWIND_TABLE_MIN_ROWS (2 * CHUNK_BYTES)

/* A chunk has one of these for each slice, and then its rows. */
union rule_row {
	struct {
		__u16 first, count; /* its rows, from the chunk's first; none if it is not loaded */
	} slice;
	/* The rule holds from `start` up to the next row's. The first row starts at 0. */
	struct {
		__u16 start, rule;
	};
};

struct unwind_table {
	/* (chunk << GROUP_BITS) | first row / ROW_GROUP: one word, so it is published at once. */
	__u64 slots[UNWIND_TABLE_CHUNKS];
	struct unwind_rule rules[UNWIND_TABLE_RULES];
	union rule_row rows[];
};

SHARED_INLINE __u64 chunk_of(__u64 frame)
{
	return frame >> CHUNK_BITS;
}

SHARED_INLINE __u32 chunk_slot(__u64 chunk, __u32 probe)
{
	return ((chunk * 0x9e3779b97f4a7c15ULL >> 40) + probe) % UNWIND_TABLE_CHUNKS;
}

/* Keeps the compiler from dropping a mask or bound that the verifier needs to see. */
#define opaque(variable) __asm__ volatile("" : "+r"(variable))

/* NULL if the frame's rule is not loaded. The table has row_mask + 1 rows. */
SHARED_INLINE const struct unwind_rule *unwind_table_find(const struct unwind_table *table,
							  __u64 row_mask, __u64 frame)
{
	__u64 chunk = chunk_of(frame), slot = 0;

	for (__u32 probe = 0; probe < UNWIND_TABLE_PROBES && slot >> GROUP_BITS != chunk; probe++)
		slot = *(const volatile __u64 *)&table->slots[chunk_slot(chunk, probe)];
	if (slot >> GROUP_BITS != chunk)
		return (void *)0;

	__u64 index = slot * ROW_GROUP, offset = frame % CHUNK_BYTES;
	const union rule_row *entry = &table->rows[(index + (offset >> SLICE_BITS)) & row_mask];
	__u64 row = index + CHUNK_SLICES + entry->slice.first, count = entry->slice.count;

	if (!count)
		return (void *)0;
	/* Without a branch on the rows, which neither the CPU nor the verifier could predict. */
	for (int step = 0; step < SLICE_BITS && count > 1; step++) {
		__u64 half = count / 2;
		__s64 reached = table->rows[(row + half) & row_mask].start - offset - 1;

		opaque(reached);
		reached >>= 63;
		opaque(reached);
		row += half & reached;
		count -= half;
	}
	return &table->rules[table->rows[row & row_mask].rule % UNWIND_TABLE_RULES];
}
