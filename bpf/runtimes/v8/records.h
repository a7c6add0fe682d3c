/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copying names into the buffer, so that they outlast the collector's moves and the process. */
#pragma once

#include "runtimes/v8/memory.h"
#include "v8/code.h"
#include "v8/function.h"

#define V8_PAGE_BYTES (256 << 10)
#define V8_HEAP_IS_COMPACTING 2
#define V8_LAST_HEAP_STATE 4

/* On x86-64, the last arguments of a regular expression's code. An isolate contains its heap. */
#define V8_SLOT_ISOLATE 24
#define V8_SLOT_REGEXP 32
#define V8_ISOLATE_BYTES (256 << 10)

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
 * lasts for one sample.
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
	__u32 all = v8_field32(cpu, counts + 4);
	/* Drawn at random for each heap, on x86-64 in multiples of 4 GiB. */
	__u64 region = v8_field(cpu, counts + 16);

	if (state > V8_LAST_HEAP_STATE || full > all || !region || (ARCH_X86_64 && (__u32)region) ||
	    region >> 48)
		return 0;
	script->heap = heap ^ region << 16;
	script->counter = heap + layout->heap_collections;
	script->collections = state == V8_HEAP_IS_COMPACTING ? full - 1 : full;
	/* A compaction starts under the last one's number, so it goes by the count of all kinds. */
	return hash_word(hash_word(cpu->runtime.code_seed, script->heap),
			 state == V8_HEAP_IS_COMPACTING ? 2ULL * all + 1 : 2ULL * full);
}

static __always_inline __u64 v8_epoch_of_sample(const struct cpu_state *cpu)
{
	return hash_word(cpu->runtime.code_seed, cpu->counters.sequence + cpu->task);
}

/* The last stack's callers may be reused only in the epoch in which they were named. */
static __always_inline void v8_follow_heap(struct cpu_state *cpu, __u64 heap)
{
	struct v8_walk *walk = v8_walk(cpu);

	walk->heap = heap;
	walk->heap_epoch = v8_epoch_of(cpu, heap);
	walk->epoch = walk->heap_epoch ?: v8_epoch_of_sample(cpu);
	jit_guard_callers(cpu, walk->heap_epoch);
}

/*
 * Takes the epoch of the heap that holds the object, and returns whether that is a change. No two
 * heaps share an address, so what the cache has is right in the epoch of any. Only before something
 * is added must the epoch be its own heap's.
 */
GLOBAL int v8_change_heap(struct cpu_state *cpu, __u64 object)
{
	if (!v8_is_usable(cpu))
		return false;

	const struct v8_layout *layout = v8_layout(cpu);
	struct v8_walk *walk = v8_walk(cpu);
	__u64 page = object - object % V8_PAGE_BYTES;

	if (layout->page_metadata)
		page = v8_word(cpu, page + layout->page_metadata);

	__u64 heap = v8_word(cpu, page + layout->page_heap);

	if (walk->has_epoch && heap == walk->heap)
		return false;
	v8_follow_heap(cpu, heap);
	/* The stack may have frames of two heaps, and a guard covers only one. */
	if (walk->has_epoch)
		jit_guard_callers(cpu, v8_epoch_of_sample(cpu));
	walk->has_epoch = true;
	return true;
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

/* The pattern of the regular expression whose frame is in hand, or 0 while that is not built. */
static __always_inline __u64 v8_pattern(struct cpu_state *cpu)
{
	__u64 isolate, regexp;

	if (!ARCH_X86_64 || !stack_read(&cpu->stack, cpu->unwind.fp + V8_SLOT_ISOLATE, &isolate) ||
	    isolate % 8 || v8_walk(cpu)->heap - isolate >= V8_ISOLATE_BYTES ||
	    !stack_read(&cpu->stack, cpu->unwind.fp + V8_SLOT_REGEXP, &regexp) ||
	    !v8_is_object(regexp))
		return 0;
	return v8_word(cpu, regexp - 1 + v8_layout(cpu)->regexp_source);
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
	walk->text.count = 0;
	v8_add_string(cpu, v8_pattern(cpu));
	walk->function.name_pieces = walk->text.count;
	return true;
}

/* The position + 1 of the function's record, perhaps with V8_IS_BUILTIN; or 0. */
static __always_inline __u64 v8_record_of(struct cpu_state *cpu, __u64 shared)
{
	const struct v8_query *query = &v8_walk(cpu)->query;
	/* A regular expression is known by the start of its code. */
	__u64 id = v8_id(cpu, V8_RECORD_OF_FUNCTION, shared ?: query->pc - query->wanted);
	__u64 found = runtime_cache_find(cpu, id);

	if (found || !v8_read_function(cpu, shared))
		return found;
	found = (__u32)v8_store_function(cpu);
	if (!found)
		return 0;
	if (v8_walk(cpu)->function.head.form == V8_BUILTIN_RECORD)
		found |= V8_IS_BUILTIN;
	if (shared || v8_walk(cpu)->function.name_pieces)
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
