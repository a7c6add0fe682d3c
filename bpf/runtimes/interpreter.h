/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walker of any runtime needs: its layout and state, and adding frames and their code. */
#pragma once

#include "buffer.h"
#include "runtimes/memory.h"
#include "unwind/walk.h"

#define MAX_NAME_BYTES 1024

/* What NAME_begin() and NAME_step() return. */
enum runtime_step {
	STEP_FAILED, /* frames are missing, and the stack will say so */
	STEP_GOES_ON,
	STEP_DONE,
};

/*
 * A constant to the verifier. Each GLOBAL function of a walker returns at once without it, since
 * before Linux 6.8 even an uncalled one is verified.
 */
static __always_inline bool walker_is_loaded(enum runtime_kind kind)
{
	return loaded_runtimes() >> kind & 1;
}

#define runtime_layout_at(slot, type)                                                 \
	({                                                                            \
		_Static_assert(sizeof(type) <= sizeof(union runtime_layout), #type);  \
		(const type *)&runtime_tables.layouts[masked(slot, RUNTIME_LAYOUTS)]; \
	})

#define runtime_layout(cpu, type) runtime_layout_at((cpu)->runtime.binding.layout, type)

/* A walker's own state. It holds anything when NAME_begin() is called. */
#define runtime_scratch(cpu, type)                                            \
	({                                                                    \
		_Static_assert(sizeof(type) <= RUNTIME_SCRATCH_BYTES, #type); \
		(type *)(cpu)->runtime.walk.scratch;                          \
	})

/* Any runtime, process or thread may have left it, so check what it points to. */
static __always_inline __u64 *runtime_thread_hint(struct cpu_state *cpu)
{
	return &cpu->runtime.threads[masked(cpu->key.task.tid, THREAD_CACHE_SLOTS)];
}

static __always_inline void runtime_push(struct cpu_state *cpu, __u64 word)
{
	*frame_slot(cpu, cpu->depth++) = word;
	cpu->runtime_depth++;
}

/* Whether a word fits. One more is always left, for the cut. */
static __always_inline bool runtime_has_room(const struct cpu_state *cpu)
{
	return cpu->depth + 2 <= MAX_FRAMES;
}

/* `position` is that of a code_record, or NO_ROOM. Returns false if the walk must fail. */
static __always_inline bool runtime_push_frame(struct cpu_state *cpu, int position, __u32 place)
{
	if (position == NO_ROOM || !runtime_has_room(cpu) || !cpu->runtime.walk.frames_left)
		return false;
	runtime_push(cpu, code_word((__u32)position, place));
	cpu->runtime.walk.frames_left--;
	return true;
}

/* With those that were reused from the last sample. */
static __always_inline __u64 native_depth(const struct cpu_state *cpu)
{
	return cpu->depth - cpu->runtime_depth + cpu->reused;
}

static __always_inline __u64 native_stack_pointer(struct cpu_state *cpu, __u64 index)
{
	if (index >= cpu->depth - cpu->runtime_depth)
		return known_caller(cpu, native_depth(cpu) - 1 - index)->sp;
	/* The bound comes last: Linux 6.12's verifier forgets it at the comparison above. */
	opaque(index);
	return index < MAX_FRAMES ? cpu->stack_pointers[index] : 0;
}

static long pass_native_frames(__u32 step __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct runtime_walk *walk = &cpu->runtime.walk;

	for (int i = 0; i < 4; i++) {
		__u64 index = *(volatile __u64 *)&walk->native;

		if (index + 1 >= native_depth(cpu) ||
		    (walk->anchor < native_stack_pointer(cpu, index + 1) &&
		     walk->anchor >= native_stack_pointer(cpu, index)))
			return true;
		walk->native = index + 1;
	}
	return false;
}

/* Ends a group: the native frame that runs it holds this address. False if the walk must fail. */
GLOBAL int runtime_push_anchor(struct cpu_state *cpu, __u64 address)
{
	struct cpu_state *context = cpu;

	if (!cpu || !loaded_runtimes() || !runtime_has_room(cpu))
		return false;
	cpu->runtime.walk.anchor = address;
	bpf_loop(MAX_USER_FRAMES, pass_native_frames, &context, 0);

	__u64 natives = native_depth(cpu), native = cpu->runtime.walk.native;

	if (native + 1 < natives)
		runtime_push(cpu, runtime_word(WORD_ANCHOR_INDEX, native - cpu->first));
	else if (cpu->end == WALK_RULES_NOT_LOADED)
		runtime_push(cpu, runtime_word(WORD_ANCHOR_ADDRESS, address));
	else
		runtime_push(cpu, runtime_word(WORD_ANCHOR_INDEX, natives - cpu->first));
	return true;
}

/* The same where there is no such address: each native frame of the binding's loop runs one group.
 */
static __always_inline bool runtime_push_loop_anchor(struct cpu_state *cpu)
{
	if (!runtime_has_room(cpu))
		return false;
	runtime_push(cpu, runtime_word(WORD_ANCHOR_LOOP, 0));
	return true;
}

static __always_inline struct cached_record *runtime_cache_set(struct cpu_state *cpu, __u64 id)
{
	return &cpu->runtime
			.codes[CODE_CACHE_WAYS * masked(id, CODE_CACHE_SLOTS / CODE_CACHE_WAYS)];
}

/* What was last added for the id, or 0. */
static __always_inline __u64 runtime_cache_find(struct cpu_state *cpu, __u64 id)
{
	const struct cached_record *set = runtime_cache_set(cpu, id);

#pragma unroll
	for (int way = 0; way < CODE_CACHE_WAYS; way++) {
		if (set[way].id == id)
			return set[way].position;
	}
	return 0;
}

static __always_inline void runtime_cache_add(struct cpu_state *cpu, __u64 id, __u64 value)
{
	struct cached_record *set = runtime_cache_set(cpu, id);

#pragma unroll
	for (int way = CODE_CACHE_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = (struct cached_record){ id, value };
}

/*
 * The position of some code's record, or NO_ROOM if it has none yet. An id starts as
 * cpu->runtime.code_seed, and takes by hash_word() whatever tells apart code at a reused address.
 */
static __always_inline int runtime_find_code(struct cpu_state *cpu, __u64 id)
{
	return runtime_cache_find(cpu, id) - 1;
}

/* Starts to describe code. Its parts are empty until they are set. */
static __always_inline void runtime_begin_code(struct cpu_state *cpu, __u32 first_line, __u16 flags)
{
	cpu->runtime.code = (struct code_record){ .kind = cpu->runtime.binding.kind,
						  .flags = flags,
						  .first_line = first_line };
}

/* `width` is that of a character, or CODE_IN_UTF8. A part that is too long is cut. */
static __always_inline void runtime_set_part(struct cpu_state *cpu, enum code_part part,
					     __u64 address, __u64 bytes, __u8 width)
{
	__u64 limit = part == CODE_LINES ? CODE_PART_BYTES - 8 : MAX_NAME_BYTES;

	part = masked(part, CODE_PARTS);
	cpu->runtime.part_addresses[part] = address;
	cpu->runtime.code.sizes[part] = bytes < limit ? bytes : limit;
	cpu->runtime.code.widths[part] = width;
	cpu->runtime.code.is_cut[part] = bytes > limit;
}

GLOBAL int copy_code_part(struct cpu_state *cpu, __u64 position, __u64 address, __u64 bytes)
{
	void *to = cpu && loaded_runtimes() ? buffer_at(cpu, position) : NULL;

	return to && (!bytes || runtime_read(cpu, to, masked(bytes, CODE_PART_BYTES), address));
}

/*
 * Copies the code that was described, and returns its position or NO_ROOM. Each buffer gets its own
 * copy, so that nothing depends on the process, or the code, lasting until the drain.
 */
GLOBAL int runtime_store_code(struct cpu_state *cpu, __u64 id)
{
	if (!cpu || !loaded_runtimes())
		return NO_ROOM;

	struct runtime_state *state = &cpu->runtime;
	__u32 size = sizeof(state->code);

#pragma unroll
	for (int part = 0; part < CODE_PARTS; part++) {
		size += state->code.sizes[part];
		if (is_remote(cpu))
			gather_remote_bytes(cpu, state->part_addresses[part],
					    state->code.sizes[part]);
	}
	if (runtime_lacks_page(cpu))
		return NO_ROOM;

	int position = buffer_reserve(cpu, RECORD_CODE, (size + 7) & ~7);
	struct code_record *record = buffer_at(cpu, position);
	__u64 to = position + sizeof(*record);

	if (!record) {
		cpu->out_of_room = true;
		return NO_ROOM;
	}
	state->code.header = record->header;
	*record = state->code;
#pragma unroll
	for (int part = 0; part < CODE_PARTS; part++) {
		if (!copy_code_part(cpu, to, state->part_addresses[part], state->code.sizes[part]))
			return NO_ROOM;
		to += state->code.sizes[part];
	}
	runtime_cache_add(cpu, id, position + 1);
	return position;
}
