/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames that only a runtime knows: see docs/runtimes.md. They are words that start with the bits
 * 011, and follow a sample's native frames, innermost first, in groups: those that one native frame
 * of the interpreter runs, then an anchor that says which.
 */
#pragma once

#include "arch.h"

/* The lists of runtimes. Each has src/runtime/NAME/ and bpf/runtimes/NAME/walker.h. */
/* clang-format off */
#define FOR_EACH_INTERPRETER(X) \
	X(PYTHON, python) \
	X(RUBY, ruby) \
	X(PHP, php) \
	X(PERL, perl) \
	/* The end of the list. */

/* Their code words stand among the native frames: see bpf/unwind/jit.h. */
#define FOR_EACH_JIT(X) \
	X(JVM, jvm) \
	X(V8, v8) \
	/* The end of the list. */
/* clang-format on */

#define FOR_EACH_RUNTIME(X) FOR_EACH_INTERPRETER(X) FOR_EACH_JIT(X)

#define RUNTIME_KIND(KIND, name) RUNTIME_##KIND,
enum runtime_kind {
	RUNTIME_NONE,
	FOR_EACH_RUNTIME(RUNTIME_KIND) RUNTIME_KINDS,
};
#undef RUNTIME_KIND

enum runtime_word {
	WORD_CODE = 24,	     /* the position / 8 of a code_record, and a place in that code */
	WORD_ANCHOR_INDEX,   /* the native frame's, from the sample's innermost */
	WORD_ANCHOR_ADDRESS, /* in the part of the stack that user space will walk */
	WORD_ANCHOR_LOOP,    /* the next native frame that is in the interpreter's loop */
	WORD_CUT,	     /* the runtime's frames could not be followed any further */
	WORD_GAP,	     /* the other words are the stack's outer frames, of any kind */
	WORD_KEPT_CODE,	     /* a runtime, the serial number of code that it sent once, a place */
};

#define RUNTIME_VALUE_BITS 58

SHARED_INLINE __u64 runtime_word(enum runtime_word kind, __u64 value)
{
	return (__u64)kind << RUNTIME_VALUE_BITS | value % (1ULL << RUNTIME_VALUE_BITS);
}

SHARED_INLINE enum runtime_word runtime_word_kind(__u64 word)
{
	return word >> RUNTIME_VALUE_BITS;
}

SHARED_INLINE __u64 runtime_word_value(__u64 word)
{
	return word % (1ULL << RUNTIME_VALUE_BITS);
}

SHARED_INLINE bool is_runtime_word(__u64 word)
{
	return word >> 61 == 3;
}

SHARED_INLINE __u64 code_word(__u64 position, __u32 place)
{
	return runtime_word(WORD_CODE, position / 8 << 32 | place);
}

SHARED_INLINE __u64 code_word_position(__u64 word)
{
	return 8 * (runtime_word_value(word) >> 32);
}

SHARED_INLINE __u32 code_word_place(__u64 word)
{
	return word;
}

#define KEPT_PLACE_BITS 24
#define KEPT_SERIAL_BITS 30

SHARED_INLINE __u64 kept_word(enum runtime_kind kind, __u64 serial)
{
	return runtime_word(WORD_KEPT_CODE, ((__u64)kind << KEPT_SERIAL_BITS | serial)
						    << KEPT_PLACE_BITS);
}

/* A frame that the walk needs, and nobody wants to see. */
#define HIDDEN_WORD kept_word(RUNTIME_NONE, 0)

SHARED_INLINE enum runtime_kind kept_word_kind(__u64 word)
{
	return runtime_word_value(word) >> (KEPT_SERIAL_BITS + KEPT_PLACE_BITS);
}

SHARED_INLINE __u32 kept_word_serial(__u64 word)
{
	return (word >> KEPT_PLACE_BITS) % (1 << KEPT_SERIAL_BITS);
}

SHARED_INLINE __u32 kept_word_place(__u64 word)
{
	return word % (1 << KEPT_PLACE_BITS);
}

/* `sp` is that of the first frame after the gap, and `end` how the walk from there ended. */
SHARED_INLINE __u64 gap_word(__u64 sp, __u8 end)
{
	return runtime_word(WORD_GAP, sp / 8 << 8 | end);
}

SHARED_INLINE __u64 gap_word_sp(__u64 word)
{
	return 8 * (runtime_word_value(word) >> 8);
}

SHARED_INLINE __u8 gap_word_end(__u64 word)
{
	return word;
}

#define RUNTIME_ADDRESSES 4
#define RUNTIME_LAYOUTS 32
#define RUNTIME_PROCESSES 128

/* One version's offsets and constants: a struct of include/layouts/. */
union runtime_layout {
	__u64 words[64];
};

/* User space writes these, and the walkers read them. */
struct runtime_tables {
	union runtime_layout layouts[RUNTIME_LAYOUTS];
	/* For HotSpot, whose layout only a process can tell: see layouts/jvm.h. */
	union {
		__u64 words[32];
	} processes[RUNTIME_PROCESSES];
	__u64 last_serial; /* of kept code; the walkers raise it */
};

/*
 * A runtime in a file or in a process. In a file, `loop` is an offset, and the addresses count from
 * the start, less the offset, of the mapping that holds the loop.
 */
struct runtime_binding {
	__u32 kind;   /* enum runtime_kind */
	__u32 layout; /* in runtime_tables */
	__u64 loop;   /* a function that is on any stack which has the runtime's frames */
	__u64 addresses[RUNTIME_ADDRESSES]; /* of whatever its walker starts from */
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
