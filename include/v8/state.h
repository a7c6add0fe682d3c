/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the decoders keep between their steps. In BPF there is no room for it on the stack. */
#pragma once

#include "layouts/v8.h"

struct v8_piece {
	__u64 address;
	__u32 length, width; /* characters, and the bytes of each */
};

struct v8_text {
	__u32 count, first, pending_count;
	__u32 slice_start, slice_length; /* of the last pending string */
	__u64 pending[V8_PIECES];
	struct v8_piece pieces[V8_PIECES];
};

enum v8_phase {
	V8_IDLE,
	V8_FINDING_CODE,
	V8_COUNTING_BYTECODES,
	V8_PASSING_BYTECODES,
	V8_READING_POSITIONS,
	V8_PLACED,
};

/* How a frame's code turned out to run. */
enum v8_tier {
	V8_TIER_UNKNOWN,
	V8_INTERPRETED,
	V8_COMPILED,
	V8_REGEXP,
	V8_STUB, /* machine code of no function, such as a copy of the interpreter's entry */
};

/* From an instruction or a bytecode to a position in a script. See v8/code.h. */
struct v8_query {
	__u32 phase, tier;
	__u64 function; /* a SharedFunctionInfo: the frame's, until optimised code names its own */
	__u64 bytecode; /* the frame's */
	__u64 bytecode_sizes;
	__u64 pc;
	__u64 next, end; /* of the table being read; `next` falls while looking for code */
	__s64 offset, wanted;
	__u64 count;
	__u64 position;
	__u64 deopt;
};
