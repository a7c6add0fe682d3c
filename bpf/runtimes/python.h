/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's frames. The offsets are those of its release builds, with the GIL, on 64-bit Linux. */
#pragma once

#include "runtimes/interpreter.h"

struct python_layout {
	__u16 first_interpreter;	      /* in _PyRuntimeState */
	__u16 next_interpreter, first_thread; /* in PyInterpreterState */
	__u16 thread_id, current;	      /* in PyThreadState: a frame, or else a _PyCFrame */
	__u16 has_cframe, cframe_frame;
	__u16 frame_code, frame_previous, frame_owner; /* in _PyInterpreterFrame */
	__u16 first_line, first_traceable, bytecode;   /* in PyCodeObject */
	__u16 ascii_text, compact_text;		       /* in a str */
};

static const struct python_layout python_layouts[] = {
	[1] = { 40, 0, 16, 160, 56, true, 8, 32, 48, 69, 72, 168, 184, 48, 72 },
	[2] = { 40, 0, 72, 144, 56, true, 0, 0, 8, 70, 68, 176, 192, 40, 56 },
	[3] = { 632, 7264, 7344, 160, 72, false, 0, 0, 8, 70, 68, 184, 200, 40, 56 },
};

/* What all of them have in common. */
#define PY_TYPE 8
#define PY_SIZE 16
#define PY_THREAD_NEXT 8
#define PY_FRAME_INSTRUCTION 56
#define PY_FRAME_BYTES 72
#define PY_CODE_FILE 112
#define PY_CODE_NAME 128
#define PY_CODE_LINES 136
#define PY_CODE_BYTES 192
#define PY_STR_STATE 32
#define PY_STR_COMPACT 0x20
#define PY_STR_ASCII 0x40
#define PY_BYTES_TEXT 32
#define PY_OWNED_BY_GENERATOR 1
/* From 3.12 on, a frame of this owner starts each group, and code has a serial number. */
#define PY_OWNED_BY_C_STACK 3
#define PY_CODE_VERSION 92
/* In 3.11 a flag ends each group, and each has a _PyCFrame. */
#define PY_FRAME_IS_ENTRY 68
#define PY_CFRAME_PREVIOUS 16

#define PY_MAX_THREADS 4096
#define PY_MAX_TEXT_BYTES 1024
#define PY_NAME_WORDS 4

#define object_field(type, bytes, offset) \
	load_as(type, &(bytes)[masked(offset, SCRIPT_OBJECT_BYTES)])

static __always_inline const struct python_layout *python_layout(const struct cpu_state *cpu)
{
	return &python_layouts[masked(cpu->runtime.interpreter.code_type >> 56, 4)];
}

static __always_inline bool is_python_3_11(const struct cpu_state *cpu)
{
	return cpu->runtime.interpreter.code_type >> 56 == 1;
}

/* Sets script.frame if cpu->runtime.thread is this thread's state and runs any Python. */
static __always_inline bool python_try_thread(struct cpu_state *cpu,
					      struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	struct runtime_state *script = &cpu->runtime;

	if (!script_read(script->object, PY_CODE_BYTES, script->thread, remote_task) ||
	    object_field(__u64, script->object, layout->thread_id) != script->tid)
		return false;
	script->group = script->frame = object_field(__u64, script->object, layout->current);
	if (layout->has_cframe)
		script->frame = script_read_word(script->group + layout->cframe_frame, remote_task);
	return script->frame;
}

/* One step through the threads of all interpreters. Returns whether the search is over. */
static __always_inline bool python_search_step(struct cpu_state *cpu,
					       struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	struct runtime_state *script = &cpu->runtime;

	if (script->thread) {
		if (python_try_thread(cpu, remote_task))
			return true;
		script->thread = object_field(__u64, script->object, PY_THREAD_NEXT);
		return false;
	}
	if (!script->instance)
		return true;
	script->thread = script_read_word(script->instance + layout->first_thread, remote_task);
	script->instance =
		script_read_word(script->instance + layout->next_interpreter, remote_task);
	return false;
}

/* Says where a str's characters are. */
static __always_inline bool python_locate_text(struct cpu_state *cpu, enum code_part part,
					       __u64 address, struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	struct runtime_state *script = &cpu->runtime;
	__u64 head[PY_STR_STATE / 8 + 1];

	if (!script_read(head, sizeof(head), address, remote_task))
		return false;

	__u64 state = head[PY_STR_STATE / 8], width = state >> 2 & 7;
	__u64 size = head[PY_SIZE / 8] * width;

	script->part_addresses[part] =
		address + (state & PY_STR_ASCII ? layout->ascii_text : layout->compact_text);
	script->code.widths[part] = width;
	script->code.sizes[part] = size < PY_MAX_TEXT_BYTES ? size : PY_MAX_TEXT_BYTES;
	script->code.is_cut[part] = size > PY_MAX_TEXT_BYTES;
	return state & PY_STR_COMPACT;
}

/* Python reuses addresses at once, so where code has no serial number its name is part of its id.
 */
static __always_inline __u64 python_code_id(struct cpu_state *cpu, __u64 address,
					    struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	const __u8 *code = cpu->runtime.object;
	__u64 name = object_field(__u64, code, PY_CODE_NAME), text[PY_NAME_WORDS] = { 0 };
	__u64 id = hash_word(cpu->runtime.code_seed, address);

	id = hash_word(hash_word(id, name), object_field(__u64, code, PY_CODE_FILE));
	id = hash_word(id, object_field(__u64, code, PY_CODE_LINES));
	id = hash_word(id, object_field(__u32, code, layout->first_line));
	if (!is_python_3_11(cpu))
		return hash_word(id, object_field(__u32, code, PY_CODE_VERSION));
	script_read(text, sizeof(text), name + layout->ascii_text, remote_task);
#pragma unroll
	for (int i = 0; i < PY_NAME_WORDS; i++)
		id = hash_word(id, text[i]);
	return id;
}

/* The position of the record of the code object in script.object, or NO_ROOM. */
static __always_inline int python_code_record(struct cpu_state *cpu, __u64 address,
					      struct task_struct *remote_task)
{
	struct runtime_state *script = &cpu->runtime;
	const __u8 *code = script->object;
	__u64 id = python_code_id(cpu, address, remote_task);
	struct cached_record *cached = &script->codes[masked(id, CODE_CACHE_SLOTS)];

	if (cached->id == id)
		return cached->position;
	if (!python_locate_text(cpu, CODE_NAME, object_field(__u64, code, PY_CODE_NAME),
				remote_task) ||
	    !python_locate_text(cpu, CODE_FILE, object_field(__u64, code, PY_CODE_FILE),
				remote_task))
		return NO_ROOM;

	__u64 lines = object_field(__u64, code, PY_CODE_LINES);
	__u64 size = script_read_word(lines + PY_SIZE, remote_task);

	script->part_addresses[CODE_LINES] = lines + PY_BYTES_TEXT;
	script->code.sizes[CODE_LINES] = size < CODE_PART_BYTES ? size : CODE_PART_BYTES - 1;
	script->code.kind = script->interpreter.kind;
	script->code.first_line = object_field(__u32, code, python_layout(cpu)->first_line);

	int position = script_store_code(cpu, remote_task);

	if (position != NO_ROOM)
		*cached = (struct cached_record){ id, position };
	return position;
}

static __always_inline bool python_push_frame(struct cpu_state *cpu, __u64 address,
					      __u64 instruction, bool is_generator,
					      struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	const __u8 *code = cpu->runtime.object;

	if (!script_read(cpu->runtime.object, PY_CODE_BYTES, address, remote_task) ||
	    object_field(__u64, code, PY_TYPE) != cpu->runtime.interpreter.code_type << 8 >> 8)
		return false;

	__s64 unit = (__s64)(instruction - address - layout->bytecode) >> 1;

	/* As Python itself does, leave out a frame that is still being set up. */
	if (!is_generator && unit < object_field(__s32, code, layout->first_traceable))
		return true;

	int position = python_code_record(cpu, address, remote_task);

	if (position == NO_ROOM)
		return false;
	script_push(cpu, SCRIPT_CODE, (__u64)position / 8 << 32 | (__u32)(unit < 0 ? 0 : unit));
	cpu->runtime.frames_left--;
	return true;
}

/* Adds script.frame and moves on. Returns whether the walk is over: cut, if a frame is left. */
static __always_inline bool python_frame_step(struct cpu_state *cpu,
					      struct task_struct *remote_task)
{
	const struct python_layout *layout = python_layout(cpu);
	struct runtime_state *script = &cpu->runtime;
	const __u8 *frame = script->object;

	if (!script_has_room(cpu) ||
	    !script_read(script->object, PY_FRAME_BYTES, script->frame, remote_task))
		return true;

	__u64 previous = object_field(__u64, frame, layout->frame_previous);
	__u8 owner = object_field(__u8, frame, layout->frame_owner);
	bool is_entry = is_python_3_11(cpu) && frame[PY_FRAME_IS_ENTRY];

	if (!is_python_3_11(cpu) && owner == PY_OWNED_BY_C_STACK)
		script_push_anchor(cpu, script->frame);
	else if (!python_push_frame(cpu, object_field(__u64, frame, layout->frame_code),
				    object_field(__u64, frame, PY_FRAME_INSTRUCTION),
				    owner == PY_OWNED_BY_GENERATOR, remote_task))
		return true;
	if (is_entry) {
		script_push_anchor(cpu, script->group);
		script->group = script_read_word(script->group + PY_CFRAME_PREVIOUS, remote_task);
	}
	script->frame = previous;
	return !previous;
}

/* Each comes twice, since only a program that may sleep may even mention reading another task. */
static long python_search_near(__u32 step __attribute__((unused)), struct walk_context *walk)
{
	return python_search_step(walk->cpu, NULL);
}

static long python_search_far(__u32 step __attribute__((unused)), struct walk_context *walk)
{
	return python_search_step(walk->cpu, walk->remote_task);
}

static long python_frame_near(__u32 step __attribute__((unused)), struct walk_context *walk)
{
	return python_frame_step(walk->cpu, NULL);
}

static long python_frame_far(__u32 step __attribute__((unused)), struct walk_context *walk)
{
	return python_frame_step(walk->cpu, walk->remote_task);
}

/* Returns false if frames were left. */
static __always_inline bool python_walk(struct cpu_state *cpu, struct task_struct *remote_task,
					bool is_remote)
{
	struct walk_context walk = { cpu, remote_task };
	struct runtime_state *script = &cpu->runtime;
	__u64 *remembered = &script->threads[masked(cpu->key.task.tid, THREAD_CACHE_SLOTS)];

	/* The search tries where this thread's state was last time, and then all of them. */
	script->frame = 0;
	script->thread = *remembered;
	if (!python_try_thread(cpu, remote_task)) {
		script->thread = 0;
		script->instance = script_read_word(script->interpreter.state +
							    python_layout(cpu)->first_interpreter,
						    remote_task);
		bpf_loop(PY_MAX_THREADS, is_remote ? python_search_far : python_search_near, &walk,
			 0);
		*remembered = script->thread;
	}
	if (script->frame)
		bpf_loop(MAX_USER_FRAMES, is_remote ? python_frame_far : python_frame_near, &walk,
			 0);
	return !script->frame;
}
