/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copying names into the buffer, so that they outlast the collector's moves and the process. */
#pragma once

#include "runtimes/v8/memory.h"
#include "v8/code.h"
#include "v8/function.h"

#define V8_PAGE_BYTES (256 << 10)
#define V8_HEAP_IS_COMPACTING 2
#define V8_LAST_HEAP_STATE 4
#define V8_EPOCH_ATTEMPTS 3

/* Past a burst, so long lies between the drains that new scripts ask for. */
#define V8_EARLY_DRAIN_NS 250000000ULL
#define V8_EARLY_DRAIN_BURST 64

/* In the cache, with a function's position + 1. */
#define V8_IS_BUILTIN (1ULL << 32)

enum v8_cached {
	V8_WORD_AT_PC = 1,
	V8_OWNER_OF_PC,
	V8_RECORD_OF_FUNCTION,
};

static __always_inline __u64 v8_id(struct cpu_state *cpu, enum v8_cached what, __u64 address)
{
	return hash_word(v8_walk(cpu)->epoch, address << 2 | what);
}

static __always_inline void v8_remember(struct cpu_state *cpu, __u64 id, __u64 value)
{
	if (!runtime_lacks_page(cpu))
		runtime_cache_add(cpu, id, value);
}

/*
 * Code, bytecode and functions move or die only in a full collection, and the heap counts those. So
 * while the epoch stays the same, an address means the same, and a frame needs no read of the heap.
 *
 * No symbol gives these offsets. Unless the words there look right this returns 0, and the epoch
 * stays that of v8_enter(), which lasts for one sample.
 */
GLOBAL __u64 v8_epoch_of(struct cpu_state *cpu, __u64 heap)
{
	if (!v8_is_usable(cpu))
		return 0;

	const struct v8_layout *layout = v8_layout(cpu);
	struct v8_script *script = &v8_walk(cpu)->function.script;

	script->heap = heap;
	script->counter = 0;
	if (!runtime_read_object(cpu, heap + layout->heap_state, V8_OBJECT_BYTES))
		return 0;

	__u64 counts = layout->heap_collections - layout->heap_state;
	__u32 state = v8_field32(cpu, 0), full = v8_field32(cpu, counts);
	/* Drawn at random for each heap, in multiples of 4 GiB. */
	__u64 region = v8_field(cpu, counts + 16);

	if (state > V8_LAST_HEAP_STATE || full > v8_field32(cpu, counts + 4) || !region ||
	    (__u32)region || region >> 48)
		return 0;
	script->heap = heap ^ region << 16;
	script->counter = heap + layout->heap_collections;
	script->collections = state == V8_HEAP_IS_COMPACTING ? full - 1 : full;
	return hash_word(hash_word(cpu->runtime.code_seed, script->heap),
			 2ULL * full + (state == V8_HEAP_IS_COMPACTING));
}

/* The last stack's callers may be reused only in the epoch in which they were named. */
static __always_inline void v8_follow_heap(struct cpu_state *cpu, __u64 heap)
{
	v8_walk(cpu)->heap = heap;
	v8_walk(cpu)->heap_epoch = v8_epoch_of(cpu, heap);
	jit_guard_callers(cpu, v8_walk(cpu)->heap_epoch);
}

/* Takes the epoch of the heap that holds the object. */
GLOBAL int v8_read_epoch(struct cpu_state *cpu, __u64 object)
{
	if (!v8_is_usable(cpu))
		return 0;

	const struct v8_layout *layout = v8_layout(cpu);
	struct v8_walk *walk = v8_walk(cpu);
	__u64 page = object - object % V8_PAGE_BYTES;

	if (layout->page_metadata)
		page = v8_word(cpu, page + layout->page_metadata);

	__u64 heap = v8_word(cpu, page + layout->page_heap);

	if (heap != walk->heap || !walk->heap_epoch)
		v8_follow_heap(cpu, heap);
	walk->epoch_attempts = walk->heap_epoch ? V8_EPOCH_ATTEMPTS : walk->epoch_attempts + 1;
	walk->epoch = walk->heap_epoch ?: walk->epoch;
	return 0;
}

/* Stores the first `fixed` bytes of a record of `size`, and returns its position or NO_ROOM. */
static __always_inline int v8_store_record(struct cpu_state *cpu, struct v8_record *from,
					   __u64 fixed, __u64 size)
{
	if (runtime_lacks_page(cpu))
		return NO_ROOM;

	int position = buffer_reserve(cpu, RECORD_CODE, (size + 7) & ~7);
	struct record *record = buffer_at(cpu, position);

	if (!record) {
		cpu->out_of_room = true;
		return NO_ROOM;
	}
	from->header = *record;
	from->kind = RUNTIME_V8;
	bpf_probe_read_kernel(record, fixed, from);
	return position;
}

/* `query.end` adds up their bytes. */
static long v8_measure_piece(__u32 index, struct cpu_state **context)
{
	struct v8_walk *walk = v8_walk(*context);
	__u64 slot = masked(index, V8_PIECES);
	const struct v8_piece *piece = &walk->text.pieces[slot];
	__u64 bytes = index < walk->text.count ? (__u64)piece->length * piece->width : 0;

	walk->function.pieces[slot].is_cut = bytes > V8_PIECE_BYTES;
	walk->function.pieces[slot].bytes = bytes < V8_PIECE_BYTES ? bytes : V8_PIECE_BYTES;
	walk->function.pieces[slot].width = bytes ? piece->width : 0;
	walk->query.end += walk->function.pieces[slot].bytes;
	return false;
}

/* `query.end` is where the next goes; 0 after a failure. */
static long v8_copy_piece(__u32 index, struct cpu_state **context)
{
	struct v8_walk *walk = v8_walk(*context);
	__u64 slot = masked(index, V8_PIECES), bytes = walk->function.pieces[slot].bytes;

	if (copy_code_part(*context, walk->query.end, walk->text.pieces[slot].address, bytes))
		walk->query.end += bytes;
	else
		walk->query.end = 0;
	return !walk->query.end;
}

/* User space reads a script's lines from its heap, which may be gone by the next regular drain. */
static __always_inline void v8_announce_script(struct cpu_state *cpu)
{
	struct v8_walk *walk = v8_walk(cpu);
	const struct v8_script *script = &walk->function.script;
	__u64 id = hash_word(script->heap, script->id);
	__u8 *seen = &walk->seen_scripts[masked(id, V8_SEEN_SCRIPTS)];

	if (walk->function.head.form != V8_FUNCTION_RECORD || *seen == id >> 56)
		return;
	*seen = id >> 56;

	__u64 now_ns = bpf_ktime_get_ns();

	if (walk->rested_ns - now_ns > (V8_EARLY_DRAIN_BURST + 1) * V8_EARLY_DRAIN_NS)
		walk->rested_ns = now_ns;
	if (cpu->has_woken || walk->rested_ns - now_ns > V8_EARLY_DRAIN_BURST * V8_EARLY_DRAIN_NS)
		return;
	walk->rested_ns += V8_EARLY_DRAIN_NS;
	wake_collector(cpu);
}

/* Stores the function that has been described. Returns its record's position + 1, or 0. */
GLOBAL int v8_store_function(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return 0;

	struct v8_walk *walk = v8_walk(cpu);

	walk->function.head.count = walk->text.count;
	__builtin_memset(walk->function.reserved, 0, sizeof(walk->function.reserved));
	walk->query.end = sizeof(walk->function);
	v8_repeat(V8_PIECES, v8_measure_piece, cpu);

	int position =
		v8_store_record(cpu, &walk->function.head, sizeof(walk->function), walk->query.end);

	if (position == NO_ROOM)
		return 0;
	walk->query.end = position + sizeof(walk->function);
	v8_repeat(walk->text.count, v8_copy_piece, cpu);
	v8_announce_script(cpu);
	return walk->query.end ? position + 1 : 0;
}

/* `shared` is 0 for a regular expression. */
GLOBAL int v8_read_function(struct cpu_state *cpu, __u64 shared)
{
	if (!v8_is_usable(cpu))
		return false;

	struct v8_walk *walk = v8_walk(cpu);

	if (shared)
		return v8_describe_function(cpu, shared, &walk->function);
	walk->function.head.form = V8_REGEXP_RECORD;
	walk->function.name_pieces = walk->text.count = 0;
	return true;
}

/* The position + 1 of the function's record, perhaps with V8_IS_BUILTIN; or 0. */
static __always_inline __u64 v8_record_of(struct cpu_state *cpu, __u64 shared)
{
	__u64 id = v8_id(cpu, V8_RECORD_OF_FUNCTION, shared), found = runtime_cache_find(cpu, id);

	if (found || !v8_read_function(cpu, shared))
		return found;
	found = (__u32)v8_store_function(cpu);
	if (!found)
		return 0;
	if (v8_walk(cpu)->function.head.form == V8_BUILTIN_RECORD)
		found |= V8_IS_BUILTIN;
	v8_remember(cpu, id, found);
	return found;
}

/* The code word for the calls in walk->inlined, or 0. */
GLOBAL __u64 v8_word_of_calls(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return 0;

	struct v8_walk *walk = v8_walk(cpu);
	struct v8_inlined_record *inlined = &walk->inlined;
	__u64 count = 1 + masked(inlined->head.count - 1, V8_MAX_INLINED);
	__u64 size = __builtin_offsetof(struct v8_inlined_record, calls) + 8 * count;

	if (count == 1)
		return code_word((__u32)inlined->calls[0].function, inlined->calls[0].place);
	inlined->head.form = V8_INLINED_RECORD;

	int position = v8_store_record(cpu, &inlined->head, size, size);

	return position == NO_ROOM ? 0 : code_word((__u32)position, position);
}
