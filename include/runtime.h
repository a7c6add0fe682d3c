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

enum interpreter_kind {
	INTERPRETER_NONE,
	INTERPRETER_PYTHON_3_11,
	INTERPRETER_PYTHON_3_12,
	INTERPRETER_PYTHON_3_13,
};

/* The loader finds this in a file, whose offset 0 the addresses count from as its loop is mapped.
 */
struct runtime_binding {
	__u64 kind;
	__u64 loop; /* the offset of the function that runs its programs */
	__u64 state, code_type;
};

enum code_part {
	CODE_NAME,
	CODE_FILE,
	CODE_LINES,
	CODE_PARTS,
};

#define CODE_PART_BYTES 8192
