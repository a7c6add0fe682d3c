/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reading a code object costs several times the rest of a frame, and is needed only because other
 * code may since have taken its address. A guard is a word of the process that rules that out for
 * as long as it stays the same, and code that it covers is known by its frame alone.
 *
 * From 3.14 on, the interpreter counts the code objects that it frees. Before that the guard
 * is the version of the frame's globals. It covers the functions that those keep alive: the ones
 * that they hold, and the ones of their own module's file.
 */
#pragma once

#include "runtimes/python/objects.h"

#define PYTHON_FIRST_FILE_ENTRY 5
#define PYTHON_LAST_FILE_ENTRY 7
#define PYTHON_ENTRIES_PER_READ (RUNTIME_OBJECT_BYTES / 16)
#define PYTHON_MAX_GLOBALS 1024
/* In the cache, where any other value is a code's flags, first traceable instruction and position
 * + 1. */
#define PYTHON_NOT_COVERED (1ULL << 32)

/* The address of what the frame's guard is part of. */
static __always_inline __u64 python_guarded(struct cpu_state *cpu, const struct python_frame *frame)
{
	return python_layout(cpu)->frame_globals ? frame->globals : python_walk(cpu)->interpreter;
}

static __always_inline __u64 python_guard_slot(__u64 guarded)
{
	return masked(guarded * 0x9e3779b97f4a7c15ULL >> 58, PYTHON_GUARDS);
}

/* Of the code, in the cache; 0 if this walk has not read the frame's guard. */
static __always_inline __u64 python_guarded_id(struct cpu_state *cpu,
					       const struct python_frame *frame)
{
	const struct python_walk *walk = python_walk(cpu);
	__u64 guarded = python_guarded(cpu, frame);
	const struct python_guard *guard = &walk->guards[python_guard_slot(guarded)];

	if (guard->key != (guarded ^ walk->nonce))
		return 0;
	return hash_word(guard->value + cpu->runtime.code_seed + frame->function * 0x10001,
			 frame->code);
}

static __always_inline void python_read_guard(struct cpu_state *cpu,
					      const struct python_frame *frame)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);
	__u64 guarded = python_guarded(cpu, frame), slot = python_guard_slot(guarded), word;

	if (!runtime_read(cpu, &word, sizeof(word),
			  guarded + layout->dict_version + layout->interpreter_code_deaths))
		return;

	__u64 value = hash_word(hash_word(settings.hash_seed, guarded), word);

	walk->steady_guards &= ~(1ULL << slot);
	if (walk->guards[slot].value == value)
		walk->steady_guards |= 1ULL << slot;
	walk->guards[slot] = (struct python_guard){ guarded ^ walk->nonce, value };
}

struct python_scan {
	struct cpu_state *cpu;
	__u64 entries, count, wanted;
};

/* Clears `wanted` once it has been found. */
static long python_scan_values(__u32 batch, struct python_scan *scan)
{
	struct cpu_state *cpu = scan->cpu;
	__u64 first = batch * PYTHON_ENTRIES_PER_READ, count = scan->count - first;

	if (count > PYTHON_ENTRIES_PER_READ)
		count = PYTHON_ENTRIES_PER_READ;
	if (first >= scan->count ||
	    !runtime_read_object(cpu, scan->entries + 16 * first, 16 * count))
		return true;
	for (__u64 i = 0; i < PYTHON_ENTRIES_PER_READ && i < count; i++) {
		if (load_as(__u64, &cpu->runtime.object[16 * i + 8]) == scan->wanted) {
			scan->wanted = 0;
			return true;
		}
	}
	return false;
}

static __always_inline bool python_globals_hold(struct cpu_state *cpu, __u64 function)
{
	const struct python_attributes *globals = &python_walk(cpu)->attributes;
	struct python_scan scan = { cpu, globals->keys, globals->count, function };

	if (!function || globals->entry_bytes != 16)
		return false;
	bpf_loop(PYTHON_MAX_GLOBALS / PYTHON_ENTRIES_PER_READ, python_scan_values, &scan, 0);
	return !scan.wanted;
}

/* Whether it is their `__file__`. A module that has one has it among these. */
static __always_inline bool python_globals_are_of(struct cpu_state *cpu, __u64 file)
{
	const struct python_attributes *globals = &python_walk(cpu)->attributes;
	__u64 wanted = python_hash_text(cpu, file, PYTHON_LONG_TEXT);

	for (__u64 i = PYTHON_FIRST_FILE_ENTRY;
	     wanted && i <= PYTHON_LAST_FILE_ENTRY && i < globals->count; i++) {
		__u64 value = runtime_read_word(cpu, globals->keys + i * globals->entry_bytes + 8);

		if (python_hash_text(cpu, value, PYTHON_LONG_TEXT) == wanted)
			return true;
	}
	return false;
}

/* Caches whether the frame's guard covers its code, which has just been read. */
GLOBAL int python_judge_code(struct cpu_state *cpu, const struct python_frame *frame,
			     const struct python_code *code, __u64 id)
{
	if (!python_is_loaded(cpu) || !frame || !code)
		return 0;

	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);
	bool is_covered = !layout->frame_globals;

	if (!is_covered && code->flags & PYTHON_CODE_IS_FUNCTION) {
		/* Neighbouring frames are mostly of one file. */
		if (walk->judged != hash_word(frame->globals, code->file)) {
			walk->judged = hash_word(frame->globals, code->file);
			walk->attributes.keys =
				runtime_read_word(cpu, frame->globals + layout->dict_keys);
			python_find_entries(cpu);
			walk->is_own_file = python_globals_are_of(cpu, code->file);
		}
		is_covered = walk->is_own_file || python_globals_hold(cpu, frame->function);
	}
	if (!runtime_lacks_page(cpu))
		runtime_cache_add(cpu, id,
				  is_covered ? (__u64)code->flags << 48 |
						       (__u64)code->first_traceable << 32 |
						       (code->position + 1)
					     : PYTHON_NOT_COVERED);
	return 0;
}
