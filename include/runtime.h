/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames that only an interpreter knows. They follow a sample's native frames, innermost first, in
 * groups: those that one native frame of the interpreter runs, then an anchor that says which.
 *
 *   011 00 record instruction   the position / 8 of a code_record, and a place in that code
 *   011 01 index                an anchor: that of the native frame, from the sample's innermost
 *   011 10 address              an anchor in the part of the stack that the loader will walk
 *   011 11                      the interpreter's frames could not be followed any further
 */
#pragma once

#include "arch.h"

enum script_word {
	SCRIPT_CODE = 12,
	SCRIPT_ANCHOR,
	SCRIPT_ANCHOR_ADDRESS,
	SCRIPT_CUT,
};

#define SCRIPT_VALUE_BITS 59

SHARED_INLINE __u64 script_word(enum script_word kind, __u64 value)
{
	return (__u64)kind << SCRIPT_VALUE_BITS | value % (1ULL << SCRIPT_VALUE_BITS);
}

SHARED_INLINE enum script_word script_word_kind(__u64 word)
{
	return word >> SCRIPT_VALUE_BITS;
}

SHARED_INLINE __u64 script_word_value(__u64 word)
{
	return word % (1ULL << SCRIPT_VALUE_BITS);
}

SHARED_INLINE bool is_runtime_word(__u64 word)
{
	return word >> 61 == 3;
}

SHARED_INLINE __u64 code_word_position(__u64 word)
{
	return 8 * (script_word_value(word) >> 32);
}

SHARED_INLINE __u32 code_word_place(__u64 word)
{
	return word;
}

/* The one list of runtimes. Each has src/runtime/NAME/ and bpf/runtimes/NAME.h. */
#define FOR_EACH_RUNTIME(X) X(PYTHON, python)

#define RUNTIME_KIND(KIND, name) RUNTIME_##KIND,
enum runtime_kind {
	RUNTIME_NONE,
	FOR_EACH_RUNTIME(RUNTIME_KIND) RUNTIME_KINDS,
};
#undef RUNTIME_KIND
#define INTERPRETER_NONE RUNTIME_NONE

#define RUNTIME_ADDRESSES 4
#define RUNTIME_LAYOUTS 32

/* One version's offsets and constants: a struct of include/layouts/. */
union runtime_layout {
	__u64 words[32];
};

/* User space writes these, and the walkers read them. */
struct runtime_tables {
	union runtime_layout layouts[RUNTIME_LAYOUTS];
};

/*
 * A runtime in a file or in a process. In a file, `loop` is an offset, and the addresses count from
 * the start, less the offset, of the mapping that holds the loop.
 */
struct runtime_binding {
	__u32 kind;   /* enum runtime_kind */
	__u32 layout; /* in runtime_tables */
	__u64 loop;   /* a function that is on any stack which has the runtime's frames */
	union {
		__u64 addresses[RUNTIME_ADDRESSES]; /* of whatever its walker starts from */
		struct {
			__u64 state, code_type;
		};
	};
};

/* For a mapping of the file, at [start, end). Leaves `to` alone unless that holds the loop. */
SHARED_INLINE void runtime_bind(struct runtime_binding *to, const struct runtime_binding *in_file,
				__u64 start, __u64 end, __u64 offset)
{
	__u64 origin = start - offset;

	if (!in_file->kind || in_file->loop - offset >= end - start)
		return;
	to->kind = in_file->kind;
	to->layout = in_file->layout;
	to->loop = origin + in_file->loop;
	for (int i = 0; i < RUNTIME_ADDRESSES; i++)
		to->addresses[i] = origin + in_file->addresses[i];
}

enum code_part {
	CODE_NAME,
	CODE_FILE,
	CODE_LINES,
	CODE_PARTS,
};

#define CODE_PART_BYTES 8192
