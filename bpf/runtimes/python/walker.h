/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython: finding the thread's state, and following its frames. */
#pragma once

#include "runtimes/python/gil.h"
#include "runtimes/python/names.h"
#include "runtimes/python/trust.h"

#define PYTHON_THREAD_BYTES 192
/* A frame's owner. From 3.12 on, one of the third kind ends each group. */
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_INTERPRETER 3
/* Callers lie just below their callees, unless they are generators or in another chunk. */
#define PYTHON_NEARBY_BYTES 1024
#define PYTHON_PROLOGUE_BYTES 512
#define PYTHON_FRAMES_PER_BATCH 16

/* A thread's id is its pthread_self(): the thread pointer, or on arm64 a little less. */
static __always_inline bool python_is_this_thread(const struct cpu_state *cpu, __u64 id)
{
	return runtime_thread_pointer(cpu) - id < (ARCH_ARM64 ? SMALLEST_PAGE : 1);
}

/* Whether the state is this thread's and runs any Python. If not, the search moves on. */
GLOBAL int python_try_thread(struct cpu_state *cpu, __u64 thread)
{
	if (!python_is_loaded(cpu))
		return false;

	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);

	runtime_read_object(cpu, thread, PYTHON_THREAD_BYTES);
	walk->thread = object_field(cpu, __u64, layout->thread_next);
	if (!python_is_this_thread(cpu, object_field(cpu, __u64, layout->thread_id)))
		return false;
	walk->cframe = object_field(cpu, __u64, layout->thread_cframe);
	walk->frame = layout->thread_frame
			      ? object_field(cpu, __u64, layout->thread_frame)
			      : runtime_read_word(cpu, walk->cframe + layout->cframe_frame);
	if (!walk->frame)
		return false;
	walk->interpreter = object_field(cpu, __u64, layout->thread_interpreter);
	*runtime_thread_hint(cpu) = thread;
	return true;
}

GLOBAL int python_begin(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return STEP_FAILED;

	struct python_walk *walk = python_walk(cpu);
	__u64 hint = *runtime_thread_hint(cpu);

	walk->frame = walk->file = walk->outermost = walk->coroutine = 0;
	walk->code_type = walk->judged = 0;
	walk->nonce = hash_word(cpu->runtime.code_seed, cpu->counters.sequence);
	if (hint && python_try_thread(cpu, hint)) {
		python_describe_gil(cpu, hint);
		return STEP_GOES_ON;
	}
	walk->thread = 0;
	walk->interpreter =
		runtime_read_word(cpu, cpu->runtime.binding.addresses[PYTHON_RUNTIME_STATE] +
					       python_layout(cpu)->runtime_interpreters);
	return STEP_GOES_ON;
}

/* One step through the threads of all interpreters. */
static __always_inline enum runtime_step python_search(struct cpu_state *cpu)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);

	if (walk->thread) {
		if (python_try_thread(cpu, walk->thread))
			python_describe_gil(cpu, *runtime_thread_hint(cpu));
		return STEP_GOES_ON;
	}
	if (!walk->interpreter)
		return STEP_DONE;
	walk->thread = runtime_read_word(cpu, walk->interpreter + layout->interpreter_threads);
	walk->interpreter = runtime_read_word(cpu, walk->interpreter + layout->interpreter_next);
	return STEP_GOES_ON;
}

static __always_inline void python_decode_frame(const struct python_layout *layout,
						const __u8 *bytes, struct python_frame *frame)
{
#define FIELD(type, name) load_as(type, &bytes[masked(layout->frame_##name, RUNTIME_OBJECT_BYTES)])
	frame->previous = FIELD(__u64, previous);
	frame->code = FIELD(__u64, code) & ~PYTHON_TAG_BITS;
	frame->instruction = FIELD(__u64, instruction);
	frame->function = layout->minor >= 11 ? FIELD(__u64, function) : 0;
	frame->globals = FIELD(__u64, globals);
	frame->bytecode_copy = layout->frame_bytecode_copy ? FIELD(__u32, bytecode_copy) : 0;
	frame->owner = FIELD(__u8, owner);
	frame->is_entry = FIELD(__u8, is_entry);
#undef FIELD
}

/* The window takes many frames in one read. */
GLOBAL int python_read_frame(struct cpu_state *cpu, struct python_frame *frame, __u64 address)
{
	if (!python_is_loaded(cpu) || !frame)
		return false;

	const struct python_layout *layout = python_layout(cpu);
	__u64 size = layout->frame_owner ? layout->frame_locals : layout->frame_instruction + 8;

	if (window_holds(cpu, address, size)) {
		python_decode_frame(layout, &window_field(cpu, __u8, address), frame);
		return true;
	}
	if (!runtime_read_object(cpu, address, size))
		return false;
	python_decode_frame(layout, cpu->runtime.object, frame);
	if (layout->frame_owner && address - frame->previous < PYTHON_NEARBY_BYTES) {
		__u64 end = frame->previous + size, start = frame->previous & -SMALLEST_PAGE;

		if (end - start > WINDOW_BYTES)
			start = end - WINDOW_BYTES;
		runtime_read_window(cpu, start, end - start);
	}
	return true;
}

/* As Python itself does, leaves out a frame that is still being set up. */
static __always_inline bool python_push_started(struct cpu_state *cpu,
						const struct python_frame *frame, __u64 bytecode,
						int position, int first_traceable)
{
	struct python_walk *walk = python_walk(cpu);
	__u64 minor = python_layout(cpu)->minor;
	__s64 unit = (__s64)(frame->instruction - bytecode) >> 1;

	walk->outermost = walk->frame;
	walk->outermost_code = frame->code;
	if (minor < 11)
		unit = (__s32)frame->instruction >> (minor < 10);
	else if (unit < first_traceable && frame->owner != PYTHON_OWNED_BY_GENERATOR)
		return true;
	return runtime_push_frame(cpu, position, unit < 0 ? 0 : unit);
}

static __always_inline bool python_push_covered(struct cpu_state *cpu,
						const struct python_frame *frame, __u64 cached)
{
	return python_push_started(cpu, frame, frame->code + python_layout(cpu)->code_bytes,
				   (__u32)cached - 1, (__u16)(cached >> 32));
}

/* Nearly all frames of a deep stack: those that need no read, and so no call. */
GLOBAL int python_push_common_frames(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return false;

	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);

	for (int i = 0; i < PYTHON_FRAMES_PER_BATCH; i++) {
		__u64 address = *(volatile __u64 *)&walk->frame;
		struct python_frame frame;

		if (!window_holds(cpu, address, layout->frame_locals))
			return false;
		python_decode_frame(layout, &window_field(cpu, __u8, address), &frame);
		if (frame.owner || frame.bytecode_copy || !frame.previous ||
		    (frame.is_entry && layout->frame_is_entry))
			return false;

		__u64 id = python_guarded_id(cpu, &frame),
		      cached = id ? runtime_cache_find(cpu, id) : 0;

		if (!(__u32)cached || !python_push_covered(cpu, &frame, cached))
			return false;
		walk->frame = frame.previous;
	}
	return true;
}

static __always_inline bool python_push_frame(struct cpu_state *cpu,
					      const struct python_frame *frame)
{
	struct python_walk *walk = python_walk(cpu);
	__u64 id = 0, cached = 0;

	if (!frame->bytecode_copy) {
		if (!python_guarded_id(cpu, frame))
			python_read_guard(cpu, frame);
		id = python_guarded_id(cpu, frame);
		cached = id ? runtime_cache_find(cpu, id) : 0;
		if (cached >> 48 & PYTHON_CODE_IS_COROUTINE)
			walk->coroutine = walk->frame;
		if ((__u32)cached)
			return python_push_covered(cpu, frame, cached);
	}

	__u64 key = hash_word(walk->nonce + frame->bytecode_copy, frame->code);
	struct python_code *code = &walk->seen[masked(key, PYTHON_SEEN_CODES)];

	if (code->key != key && !python_read_code(cpu, code, frame->code, frame->bytecode_copy))
		return false;
	if (code->position == NO_ROOM)
		code->position = python_store_code(cpu);
	if (code->position == NO_ROOM)
		return false;
	code->key = key;
	if (code->flags & PYTHON_CODE_IS_COROUTINE)
		walk->coroutine = walk->frame;
	if (id && !cached &&
	    walk->steady_guards >> python_guard_slot(python_guarded(cpu, frame)) & 1)
		python_judge_code(cpu, frame, code, id);
	return python_push_started(cpu, frame, code->bytecode, code->position,
				   code->first_traceable);
}

/* Before 3.12 a group ends with one of its own frames, and before 3.11 it has only one. */
static __always_inline bool python_end_group(struct cpu_state *cpu)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);
	__u64 cframe = walk->cframe;

	if (!layout->thread_cframe)
		return runtime_push_loop_anchor(cpu);
	walk->cframe = runtime_read_word(cpu, cframe + layout->cframe_previous);
	return runtime_push_anchor(cpu, cframe);
}

/*
 * A generator is linked to its caller a few instructions after it has become the current frame. Its
 * caller is known all the same if the loop was entered for it alone.
 */
static __always_inline enum runtime_step python_pass_unlinked(struct cpu_state *cpu, bool is_entry)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);
	bool is_starting =
		cpu->unwind.saved[SAVED_PC] - cpu->runtime.binding.loop < PYTHON_PROLOGUE_BYTES;

	if (layout->minor == 12 ? !is_starting || !python_end_group(cpu)
				: layout->minor > 12 || !is_entry)
		return STEP_FAILED;
	walk->frame = runtime_read_word(cpu, walk->cframe + layout->cframe_frame);
	return walk->frame ? STEP_GOES_ON : STEP_DONE;
}

GLOBAL int python_step(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return STEP_FAILED;

	struct python_walk *walk = python_walk(cpu);
	struct python_frame *frame = &walk->current;
	__u64 minor = python_layout(cpu)->minor;

	if (!walk->frame)
		return python_search(cpu);
	if (minor >= 11 && python_push_common_frames(cpu))
		return STEP_GOES_ON;
	if (!python_read_frame(cpu, frame, walk->frame))
		return STEP_FAILED;
	if (minor >= 12 && frame->owner >= PYTHON_OWNED_BY_INTERPRETER) {
		if (frame->owner == PYTHON_OWNED_BY_INTERPRETER &&
		    !runtime_push_anchor(cpu, walk->frame))
			return STEP_FAILED;
	} else if (!python_push_frame(cpu, frame) ||
		   ((minor < 11 || (minor == 11 && frame->is_entry)) && !python_end_group(cpu))) {
		return STEP_FAILED;
	}
	if (!frame->previous && minor >= 11 && frame->owner == PYTHON_OWNED_BY_GENERATOR)
		return python_pass_unlinked(cpu, frame->is_entry);
	walk->frame = frame->previous;
	if (frame->previous)
		return STEP_GOES_ON;
	python_label_names(cpu);
	return STEP_DONE;
}
